"""Stands in for `stores.record` on a worker, which has no pydantic. It checks nothing."""

from typing import Self


class Record:
    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    def but(self, **changes: object) -> Self:
        return type(self)(**(vars(self) | changes))
