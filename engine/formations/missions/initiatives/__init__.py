"""One outcome across repositories: assessing it, steering its members, and closing it."""
