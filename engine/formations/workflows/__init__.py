"""Declared workflows: a graph in a YAML file, each node of which is a durable step."""
