"""What an engine keeps beside the work: its details, its alerts and its sentinels' firings."""
