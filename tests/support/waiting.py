"""Waiting on a condition. The deadline only turns a hang into a failure."""

import asyncio
import inspect
import time

_DEADLINE = 120


def until(condition, what="the condition"):
    deadline = time.monotonic() + _DEADLINE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


async def eventually(condition, what="the condition"):
    """`condition` may be async."""
    deadline = time.monotonic() + _DEADLINE
    while True:
        result = condition()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        await asyncio.sleep(0.02)
