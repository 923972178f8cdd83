"""Where durable dispatch has got to: chains, their steps, and what they still wait for."""
