"""One family of errors, each with text fit to show the operator as it is."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from pathlib import Path


class FoundryError(Exception):
    """Something expected went wrong. The message gives the cause and, if known, the remedy."""

    code: str | None = None
    """Names the kind of error where a script has to tell it from the rest."""


class InvalidInput(FoundryError):
    """What was asked for makes no sense, whatever state things are in."""


class Refused(FoundryError):
    """What was asked for does not apply to things as they stand."""

    @classmethod
    def by(cls, check: Callable[[], object]) -> str | None:
        """Why the check refuses, if it does."""
        try:
            check()
        except cls as error:
            return str(error)
        return None


class NotPermitted(Refused):
    """It is not for whoever is asking."""


class NameTaken(Refused):
    """Something goes by that name already."""


class NotFound(FoundryError):
    """Nothing goes by that name."""

    @classmethod
    def among(cls, kind: str, name: str, known: Iterable[str], otherwise: str) -> "NotFound":
        nearest = get_close_matches(name.lower(), list(known), n=1)
        advice = f"Did you mean '{nearest[0]}'?" if nearest else otherwise
        return cls(f"Unknown {kind} '{name}'. {advice}")


class SettingsError(FoundryError):
    """A file that people edit cannot be used. The message names it, and the line or field."""


class StoreError(FoundryError):
    """The database cannot be read or written just now. Nothing was recorded."""


class DatabaseLost(StoreError):
    """The home had a database, and it is missing, empty or damaged. Waiting will not mend that."""

    def __init__(self, database: Path, cause: str) -> None:
        super().__init__(
            f"{database} {cause}. No work starts until `foundry restore` brings it back."
            " To give up its history instead, run `foundry restore --afresh`."
        )
        self.cause = cause


class SchemaError(FoundryError):
    """The database belongs to another version of Foundry."""
