"""Work items, and what each has done, spent and waited for."""
