"""What lets a home outlive its database: copies, the redo log, and backups."""
