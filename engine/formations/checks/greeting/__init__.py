"""The smallest formation there is, for seeing that an engine works."""
