"""What an agent is shown of the debate so far."""
