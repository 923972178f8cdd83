"""Starting workflows from events, schedules, forges and webhooks, once the owner allows it."""
