"""What has happened and what it cost: events, traces and spend."""
