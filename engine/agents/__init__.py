"""Running an agent as a step: prompts, typed answers, retries, outages and spend."""
