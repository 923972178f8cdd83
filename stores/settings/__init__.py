"""The JSON files that people edit."""
