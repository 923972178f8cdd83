"""Waiting for something that can only be asked about."""

from datetime import datetime, timedelta

from engine.core import StepContext
from stores import times

_SHORTEST_PAUSE = timedelta(seconds=5)


def waited(step: StepContext) -> timedelta:
    return times.now() - step.started_at


def next_look(step: StepContext, longest_pause: timedelta) -> datetime:
    """The longer it has taken, the less often it is worth asking."""
    return times.now() + min(max(waited(step) / 4, _SHORTEST_PAUSE), longest_pause)
