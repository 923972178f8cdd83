"""What `foundry doctor` learns about one thing."""

from typing import Literal

from stores.record import Record


class Check(Record):
    subject: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    fix: str | None = None
