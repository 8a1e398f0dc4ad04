"""The tools and their bounded reports, shared by the agent and the MCP server."""
