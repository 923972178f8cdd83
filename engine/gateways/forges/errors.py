"""What can go wrong with a forge, told apart by what will put it right."""

from datetime import datetime

from stores.errors import FoundryError


class ForgeError(FoundryError):
    """The forge did not do what was asked."""


class ForgeUnavailable(ForgeError):
    """It is down, busy or rate-limited, and time will put it right. A write may have happened."""

    def __init__(self, message: str, until: datetime | None = None) -> None:
        self.until = until
        super().__init__(message)


class ForgeRefused(ForgeError):
    """It understood, and said no."""

    def __init__(self, message: str, status: int | None = None) -> None:
        self.status = status
        super().__init__(message)


class NotSetUp(ForgeError):
    """Trying again will not help until the owner has done something."""

    def __init__(self, cause: str, fix: str) -> None:
        self.cause, self.fix = cause, fix
        super().__init__(f"{cause}. {fix}")
