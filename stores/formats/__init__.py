"""Reading JSON and YAML within limits, and writing Markdown."""
