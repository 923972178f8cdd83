"""Sorting a night's failures by what each calls for. It proposes, and applies nothing."""
