"""Waiting for something that may outlive this process."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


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
