"""A panel behind OpenAI's chat protocol, and as an MCP tool."""
