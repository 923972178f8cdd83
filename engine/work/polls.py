"""How a formation has the engine ask a forge for news, and how anyone has it ask sooner."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import timedelta

from stores import marks, times
from stores.database import Tx
from stores.settings.registry import Project, Registry
from stores.store import Store

_ASKED = "poll:"


class Poll(ABC):
    """One question that the engine keeps putting to the forges of some projects."""

    longest_pause = timedelta(minutes=1)

    @abstractmethod
    def projects(self, tx: Tx, registry: Registry) -> Iterable[Project]:
        """Those to ask about. It is called on every turn of the engine, so it must be cheap."""

    @abstractmethod
    async def ask(self, store: Store, project: Project) -> None:
        """It may be cut short at any point. Raising a FoundryError has the engine back off."""


def poll_now(tx: Tx, project: str) -> None:
    """Every poll of the project is made at once, and then often for a while. From any process."""
    marks.put(tx, _ASKED + project, times.now().timestamp())


def take_requests(tx: Tx) -> set[str]:
    """The projects for which `poll_now` has been called since the last time."""
    return set(marks.take_all(tx, _ASKED))
