"""A block for each stage. `catalog.STAGES` lists them in order."""
