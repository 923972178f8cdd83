"""Seeing a change through when no reviewer will: verify, retry, and land or preserve.

A formation enters with `plan_completed`, or with `execution_completed` if it made the change
without an agent, or with `change_ended` if it has none to make. It hears back through
`change_concluded`.
"""
