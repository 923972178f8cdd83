"""What has been tried for a piece of work: its items, and the attempts within each."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.control.work.needs import Need, need_of
from stores import events
from stores.database import Tx
from stores.work import inquiries, runs, sessions
from stores.work.change_policy import Cause
from stores.work.items import SETTLED, Section, State, WorkItem
from stores.work.runs import RED_GATE, Attempt, Run
from stores.work.sessions import AgentSession


class PricedAttempt(Attempt):
    cost_usd: float | None = None
    """Of its agent and its reviewer. Absent if neither was measured."""


@dataclass(frozen=True)
class Episode:
    """One item's part in the history."""

    item: WorkItem
    ended: WorkItem
    """As its own run left it, before it was closed or superseded."""
    need: Need | None
    """What it needed then."""
    attempts: list[PricedAttempt]
    usd: float | None

    @property
    def command(self) -> str | None:
        """The owner's, that asked for it. A later control on the item does not change this."""
        words = self.item.origin.split()
        return words[2] if words[:2] == ["foundry", "queue"] and words[2:] else None

    @property
    def defect(self) -> str | None:
        """What stands against its work, for an owner who lands it all the same.

        A red gate alone does not count: landing runs the gates again, and cannot overrule them.
        """
        found = self.item.outcome.verdict == "defect" and not self.ended.reason.startswith(RED_GATE)
        return self.ended.reason if found else None

    def defect_of(self, attempt: int | None) -> str | None:
        """Likewise of one attempt, which the one after it was to mend."""
        following = self.attempts[attempt:] if attempt else []
        if not following:
            return self.defect
        return following[0].summary if following[0].cause == Cause.REVIEW else None


def episode_of(tx: Tx, item: WorkItem) -> Episode:
    run, ran, ended = runs.find(tx, item.id), sessions.of_item(tx, item.id), _as_it_ended(tx, item)
    worked = [each for each in ran if each.stage != inquiries.STAGE]
    return Episode(item, ended, need_of(ended, run), _priced(run, worked) if run else [], _usd(ran))


def _as_it_ended(tx: Tx, item: WorkItem) -> WorkItem:
    if item.state.section is Section.SETTLED and item.started_at:
        for logged in reversed(events.of_item(tx, item.id, [SETTLED])):
            said = logged.event.payload
            if said.get("state") in (State.PRESERVED, State.NEEDS_DECISION, State.FAILED):
                return item.but(state=State(said["state"]), reason=said["reason"])
    return item


def _priced(run: Run, ran: Sequence[AgentSession]) -> list[PricedAttempt]:
    """A session belongs to the attempt that was under way when it started."""

    def usd(number: int) -> float | None:
        if len(run.repairs) != run.retries:  # The first release did not say when each began.
            return None
        during = (it for it in ran if sum(r.at <= it.started_at for r in run.repairs) == number - 1)
        return _usd(list(during))

    return [PricedAttempt(**dict(it), cost_usd=usd(it.number)) for it in run.history]


def _usd(ran: Sequence[AgentSession]) -> float | None:
    measured = [it.cost.usd for it in ran if it.cost and it.cost.usd is not None]
    return sum(measured) if measured else None
