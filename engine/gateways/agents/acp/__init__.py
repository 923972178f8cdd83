"""Any agent that speaks the Agent Client Protocol.

Such an agent needs someone on the other end of its pipes for as long as it works, and an engine
may die at any moment. So the other end is a program of its own, `client`, which the process wrapper
runs like any CLI. It starts the agent, answers it, and prints a transcript for `streams.acp`.

`provider` is the engine's side. Only `client`, `pipes` and `recorder` import the protocol's SDK,
and the engine imports none of them.
"""
