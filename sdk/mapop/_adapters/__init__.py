"""A panel in the shapes that LangChain and LangGraph expect."""
