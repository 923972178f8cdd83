"""The work that recurs: its schedule, its reports, and asking for some of it now."""
