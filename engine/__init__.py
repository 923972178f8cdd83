"""What Foundry does. Nothing here draws or prints; `engine.control` is the way in."""
