import time

import pytest
import tzlocal


@pytest.fixture
def zone(monkeypatch):
    """Moves this process, and those it starts, to a time zone."""

    def notice():
        time.tzset()
        tzlocal.reload_localzone()

    with monkeypatch.context() as patch:

        def move(name):
            patch.setenv("TZ", name)
            notice()

        move("UTC")
        yield move
    notice()
