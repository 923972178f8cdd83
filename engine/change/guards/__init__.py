"""What keeps a change off trunk although its gates pass."""
