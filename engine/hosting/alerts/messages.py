"""Which events deserve an alert, and what each one says."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial

from pydantic import ValidationError

from engine.formations.hooks import WORK_HOOKS
from engine.formations.missions.initiative_state.questions import asked_by
from engine.formations.upkeep.nightly.payloads import MaintenanceSummaryWritten
from engine.work import parking
from engine.work.allowance import Allowances, Held, HeldBy
from engine.work.conditions import Conditions
from engine.work.health import ProviderUnavailable
from stores import events, times
from stores.database import Tx
from stores.events import Event, Throttle
from stores.hosting.alerts import Alert, AlertTopic
from stores.missions import campaigns, initiatives
from stores.text import digest, one_line
from stores.work import items, runs
from stores.work.items import State
from stores.work.messages import QuestionAsked

_BRIEF_OUTAGE = timedelta(minutes=10)
_OPEN_STATES = {
    State.NEEDS_DECISION: (AlertTopic.QUESTION, "has a question"),
    State.PRESERVED: (AlertTopic.QUESTION, "has work that did not land"),
    State.FAILED: (AlertTopic.FAILURE, "has work that failed"),
}


def since(tx: Tx, seq: int) -> tuple[list[Alert], int]:
    """The alerts that later events call for, and how far that has read."""
    found = events.of_types_after(tx, _WRITERS, seq)
    told = []
    for event in (it.event for it in found if it.event.throttle is Throttle.FULL):
        with suppress(ValidationError):  # `foundry emit` can log any payload under any name.
            told.append(_WRITERS[event.event_type](tx, event))
    return list(filter(None, told)), found[-1].seq if found else seq


def caps(tx: Tx, conditions: Conditions) -> Iterator[Alert]:
    """A cap is a state, not an event. Raised and reached again, it is news again."""
    pacing = conditions.pacing
    alert = partial(Alert, topic=AlertTopic.CAP, occurred_at=times.now())
    if pacing.max_usd_per_day and (held := Allowances(tx, conditions).daily_hold()):
        yield alert(
            id=f"cap:{times.today()}:{pacing.max_usd_per_day:g}",
            title="The daily spend cap is reached",
            body=_lines(held.reason, "No agent starts until midnight, unless you raise the cap."),
        )
    for waiting in parking.parked(tx, conditions, WORK_HOOKS):
        item, obstacle = waiting.item, waiting.obstacle
        if isinstance(obstacle, Held) and obstacle.cause is HeldBy.ITEM_CAP:
            yield alert(
                id=f"cap:{item.id}:{pacing.max_usd_per_item:g}",
                title=f"{item.project} has work at its spend cap",
                body=_lines(
                    one_line(item.objective, 200), obstacle.reason, f"foundry queue show {item.id}"
                ),
                project=item.project,
                item_id=item.id,
            )


def of_pull_requests(tx: Tx) -> Iterator[Alert]:
    """One for each thing that an open pull request comes to need the owner for."""
    for item in items.occupying(tx):
        if item.attention:
            run = runs.find(tx, item.id)
            yield Alert(
                id=f"pull:{item.id}:{run and run.attempts}:{digest(item.attention)}",
                topic=AlertTopic.QUESTION,
                title=f"{item.project} has a pull request that needs you",
                body=_lines(
                    one_line(item.objective, 200), item.reason, f"foundry queue show {item.id}"
                ),
                occurred_at=times.now(),
                project=item.project,
                item_id=item.id,
            )


def of_initiatives(tx: Tx) -> Iterator[Alert]:
    """One for a shared question, however many members ask it."""
    for initiative in initiatives.unfinished(tx):
        name, proposal = initiative.name, initiative.completion_proposal
        waiting = [
            (it.id, it.opened_at, "needs you", _lines(it.question, *_numbered(it.choices)))
            for it in initiative.open_questions
        ]
        if proposal:
            waiting.append(
                (proposal.steer_id, proposal.proposed_at, "looks done", initiative.outcome)
            )
        for id_, since, predicament, said in waiting:
            yield Alert(
                id=f"initiative:{name}:{id_}:{since.timestamp()}",
                topic=AlertTopic.QUESTION,
                title=f"Initiative {name} {predicament}",
                body=_lines(said, f"foundry initiative show {name}"),
                occurred_at=since,
            )


def _settled(tx: Tx, event: Event) -> Alert | None:
    """A campaign sees to its own cycles, and escalates when it cannot."""
    item = items.find(tx, str(event.payload.get("item_id")))
    if item is None or item.cycle or not items.is_owed(tx, item):
        return None
    topic, predicament = _OPEN_STATES[item.state]
    body = _lines(
        one_line(item.objective, 200),
        item.reason,
        *_numbered(item.outcome.options),
        f"foundry queue show {item.id}",
    )
    return _about(event, topic, f"{item.project} {predicament}", body).but(item_id=item.id)


def _asked(tx: Tx, event: Event) -> Alert | None:
    """Not if it has been answered in the meantime."""
    asked = QuestionAsked.model_validate(event.payload)
    item, question = items.find(tx, asked.item_id), asked.question
    if item is None or question not in item.questions:
        return None
    body = _lines(
        one_line(item.objective, 200),
        question.text,
        *_numbered(question.options),
        f'foundry queue tell {item.id} "..."',
    )
    alert = _about(event, AlertTopic.QUESTION, f"{item.project} has a question", body)
    return alert.but(item_id=item.id)


def _escalated(tx: Tx, event: Event) -> Alert | None:
    campaign = campaigns.find(tx, str(event.payload.get("campaign")))
    if campaign is None or (asked := campaign.open_escalation) is None or asked_by(campaign):
        return None
    body = _lines(
        asked.question or asked.reason,
        *_numbered(asked.choices),
        f"foundry campaign show {shlex.quote(campaign.name)}",
    )
    title = f"Campaign {campaign.name} needs you"
    return _about(event, AlertTopic.QUESTION, title, body).but(campaign=campaign.name)


def _outage(tx: Tx, event: Event) -> Alert | None:
    outage = ProviderUnavailable.model_validate(event.payload)
    if outage.until and outage.until - outage.since < _BRIEF_OUTAGE:
        return None
    outlook = (
        f"Work carries on by itself at {outage.until.astimezone():%a %H:%M %Z}."
        if outage.until
        else f"Mend the cause, then run: foundry pacing resume --provider {outage.provider}"
    )
    body = _lines(": ".join(filter(None, [outage.known_kind, outage.message])), outlook)
    return _about(event, AlertTopic.OUTAGE, f"{outage.provider} is unavailable", body)


def _summary(tx: Tx, event: Event) -> Alert:
    night = MaintenanceSummaryWritten.model_validate(event.payload)
    return _about(event, AlertTopic.SUMMARY, f"Nightly: {night.headline}", night.markdown)


_WRITERS: dict[str, Callable[[Tx, Event], Alert | None]] = {
    items.SETTLED: _settled,
    QuestionAsked.EVENT: _asked,
    "campaign_escalated": _escalated,
    ProviderUnavailable.EVENT: _outage,
    MaintenanceSummaryWritten.EVENT: _summary,
}


def _about(event: Event, topic: AlertTopic, title: str, body: str) -> Alert:
    return Alert(
        id=event.id,
        topic=topic,
        title=one_line(title, 120),
        body=body,
        occurred_at=event.occurred_at,
        project=event.project,
    )


def _numbered(choices: tuple[str, ...]) -> list[str]:
    return [f"{number}. {one_line(choice)}" for number, choice in enumerate(choices, start=1)]


def _lines(*lines: str) -> str:
    return "\n".join(lines)
