"""The majors lane: each major upgrade becomes a task of its own."""
