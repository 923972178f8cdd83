"""What scans have found, and what digests have told of."""
