"""Internal: what the graph's nodes call. Nothing here imports LangGraph."""
