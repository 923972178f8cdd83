"""Waiting for something that may outlive this process."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_MOST_LOOKS_A_SECOND = 500
_looking = 0


async def pause_between_looks(seconds: float) -> None:
    """The pause of a loop that every run has. It grows with their number, to cap their cost."""
    global _looking
    _looking += 1
    try:
        await asyncio.sleep(max(seconds, _looking / _MOST_LOOKS_A_SECOND))
    finally:
        _looking -= 1


def in_background(blocking: Callable[[], T]) -> "asyncio.Future[T]":
    """Like `asyncio.to_thread`, but the interpreter does not wait for it before exiting."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(blocking())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(result)


async def first_of(*rivals: Coroutine[object, object, T]) -> T:
    """The result of whichever ends first, once the others are cancelled. A tie goes by order."""
    tasks = [asyncio.create_task(rival) for rival in rivals]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    return next(task for task in tasks if not task.cancelled()).result()
