"""What ran, step by step."""
