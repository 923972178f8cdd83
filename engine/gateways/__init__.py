"""Everything that touches the outside: processes, git, gates and agents."""
