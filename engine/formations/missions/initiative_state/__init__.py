"""Where an initiative stands, what it allows its members, and saving it.

Campaigns and tasks obey these rules and `initiatives` steers both, so this lies below all three.
"""
