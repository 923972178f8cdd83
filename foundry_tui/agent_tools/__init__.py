"""Foundry as a tool for other agents: the MCP server, and the skill that teaches the CLI."""
