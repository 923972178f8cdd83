"""The worker's side. `holder` is the job, and `link` is how the engine talks to it."""
