"""What a project depends on, and what has been published since: a module for each ecosystem."""
