"""The Missions screen, and how a campaign reads and is steered wherever it shows."""
