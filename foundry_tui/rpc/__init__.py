"""Serving the Rust Foundry's gRPC protocol. Only `server` and what it imports need grpcio."""
