"""Reading each ecosystem's manifests and lockfiles. Nothing here runs a tool or asks a registry."""
