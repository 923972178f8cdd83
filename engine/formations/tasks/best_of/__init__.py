"""A task that is tried several times, of which the best lands.

Each try is a *candidate*: an item of its own, which goes through the pipeline as far as its gates.
The task steps aside meanwhile. It then takes up the chosen work, which it gates, reviews and lands
as any task does. So whatever depends on the task, or waits for it, knows nothing of candidates.
"""
