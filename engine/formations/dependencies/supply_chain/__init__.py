"""The nightly advisory scan of every project, its auto-fixes and its digest."""
