"""What Foundry does. Nothing here draws or prints; `engine.control` is the way in."""

from stores import forwarding

forwarding.install()
