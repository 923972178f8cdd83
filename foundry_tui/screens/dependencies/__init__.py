"""One project's drift, holds and advisories."""
