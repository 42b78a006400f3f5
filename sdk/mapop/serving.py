"""A panel as an OpenAI-compatible server, or as an MCP server."""

from mapop._serving.app import openai_app
from mapop._serving.mcp_tool import mcp_server

__all__ = ["mcp_server", "openai_app"]
