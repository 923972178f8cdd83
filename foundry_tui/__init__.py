"""What a person sees and types. The rules live in `engine`."""
