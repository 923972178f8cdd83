"""The registered repositories: their entries, their gates and their health."""
