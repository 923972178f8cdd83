"""What reached each trunk in the last day."""
