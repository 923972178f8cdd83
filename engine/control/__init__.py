"""The operator's verbs and read models: the only door for the TUI and the CLI.

Each function takes the `Store` that `open_store` gives. A control is one transaction, made by
whichever process is asked, so none of this needs an engine to be running. Import the module you
need: this one stays light so that commands start quickly.
"""

from stores.store import Store, open_store

__all__ = ["Store", "open_store"]
