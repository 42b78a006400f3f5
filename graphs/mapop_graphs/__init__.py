"""Internal: the LangGraph state machines behind `mapop`."""
