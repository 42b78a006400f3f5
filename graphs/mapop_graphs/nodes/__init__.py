"""The nodes of a panel's graph. Each is an async function of the setup, the state and the config."""
