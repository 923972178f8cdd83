"""One objective: executed, gated, reviewed, and then landed or preserved."""
