import time

import pytest


@pytest.fixture
def zone(monkeypatch):
    """Moves this process, and those it starts, to a time zone."""
    with monkeypatch.context() as patch:

        def move(name):
            patch.setenv("TZ", name)
            time.tzset()

        move("UTC")
        yield move
    time.tzset()
