"""`.dependency-holds.json`: the packages that a repository keeps at or below a version."""

import re
from typing import Annotated, Literal

from pydantic import field_validator

from stores.settings.document import AnyCase, Document, NonBlank, Remark, Trimmed

HOLDS_FILE = ".dependency-holds.json"
_PREFIX = re.compile(r"v?(\d+(?:\.\d+)*)(?:\.[x*])*", re.IGNORECASE)


class Hold(Document):
    package: NonBlank
    max: str
    """A version prefix: "1.1" admits every 1.1.x and anything lower."""
    reason: Remark = ""
    expires: Trimmed | None = None
    ecosystem: Annotated[
        Literal["cargo", "hex", "maven", "npm", "pypi", "swiftpm"] | None, AnyCase
    ] = None

    @field_validator("max", mode="before")
    @classmethod
    def _a_prefix(cls, value: object) -> str:
        if isinstance(value, float):
            raise ValueError("put it in quotes, since as numbers 1.1 and 1.10 are the same")
        if prefix := _PREFIX.fullmatch(str(value).strip()):
            return prefix[1]
        raise ValueError(f'\'{value}\' is not the start of a version, such as "1" or "1.4"')


class HoldsFile(Document):
    version: Literal[1] = 1
    holds: tuple[object, ...]
    """Read one by one, so that a mistake in one hold does not release the others."""
