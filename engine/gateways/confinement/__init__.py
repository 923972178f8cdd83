"""What a command that runs an agent's code may touch, and the three ways to hold it to that.

A `Sandbox` says what is allowed. For each command it draws up a `Layout`, which names every path
and variable that the command gets. A `Confinement` turns that into a command line.
"""
