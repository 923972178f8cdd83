"""Reading GitHub Actions: whether trunk's pipeline passes, and mending it if not."""
