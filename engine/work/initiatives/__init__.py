"""The rules of initiatives, and keeping their records in step with their members."""
