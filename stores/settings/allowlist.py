"""`.supply-chain-allow.json`: the advisories that a repository's owner has chosen to live with."""

from typing import Literal

from pydantic import field_validator

from stores.settings.document import Document, NonBlank, Remark, Trimmed

ALLOWLIST_FILE = ".supply-chain-allow.json"


class Acceptance(Document):
    cve: NonBlank
    reason: Remark = ""
    expires: Trimmed | None = None

    @field_validator("expires", mode="before")
    @classmethod
    def _as_written(cls, value: object) -> str | None:
        """One that is no date lapses its own entry, and leaves the others standing."""
        return None if value is None else str(value)


class Allowlist(Document):
    version: Literal[1] = 1
    allowed: tuple[Acceptance, ...]
