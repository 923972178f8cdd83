"""Nomad's HTTP API. Imported only once a pool is in use."""
