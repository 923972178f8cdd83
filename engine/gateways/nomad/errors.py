"""What can go wrong with a cluster, told apart by what will put it right."""

from stores.errors import FoundryError


class ClusterError(FoundryError):
    """The cluster did not do what was asked."""


class ClusterUnavailable(ClusterError):
    """A server or a worker is out of reach, so time may put it right. A write may have happened."""


class ClusterRefused(ClusterError):
    """It understood, and said no."""


class ClusterNotSetUp(ClusterError):
    """Trying again will not help until the owner has done something."""

    def __init__(self, cause: str, fix: str) -> None:
        self.cause, self.fix = cause, fix
        super().__init__(f"{cause}. {fix}")


def denied(address: str, what: str) -> ClusterNotSetUp:
    fix = "Check the pool's token_file, and that token's policy."
    return ClusterNotSetUp(f"{address} denies {what}", fix)
