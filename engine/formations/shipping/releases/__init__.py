"""An agent prepares a release as an ordinary change, and Foundry alone tags and publishes it."""
