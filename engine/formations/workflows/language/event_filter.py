"""Which events something is waiting for. Pure."""

from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, StringConstraints

from engine.formations.workflows.language.templates import as_text, evaluate
from stores.events import Event, Throttle
from stores.record import Json, Omitted, Record
from stores.settings.document import NonBlank
from stores.work.items import SETTLED, State

ANY_PROJECT = "*"
EVENT_FACTS = ("id", "type", "project", "at", "payload")
"""What a template may ask of `event`."""


class _Shorthand(NamedTuple):
    states: tuple[State, ...]
    needs: str | None = None
    unless: str | None = None


_SHORTHANDS = {
    # A report, or a run that changed nothing, settles as `landed` too. And the item that a
    # landing supersedes repeats its commit.
    "landed": _Shorthand((State.LANDED,), "disposition.landed_commit", "disposition.superseded"),
    "failed": _Shorthand((State.FAILED,)),
    "needs_you": _Shorthand((State.FAILED, State.PRESERVED, State.NEEDS_DECISION)),
}
SHORTHANDS = tuple(_SHORTHANDS)


class EventFilter(Record):
    model_config = ConfigDict(extra="forbid")

    event: NonBlank
    """A type of event, or one of `SHORTHANDS`."""
    project: Annotated[str, StringConstraints(strip_whitespace=True), Omitted] = ""
    """Empty is the project of whoever is waiting, and `*` is any."""
    where: Annotated[Json, Omitted] = Field(default_factory=dict)
    """By its dotted path in the payload, the value that must be there, or a list to choose from."""
    when: NonBlank | None = None
    """A condition on `event`, for what `where` cannot say."""

    @property
    def event_type(self) -> str:
        """As the log has it, for a query that finds the candidates."""
        return SETTLED if self.event in _SHORTHANDS else self.event


def facts_of(event: Event) -> Json:
    """What templates see as `event`."""
    at = event.to_json()["occurred_at"]
    said = (event.id, event.event_type, event.project, at, event.payload)
    return dict(zip(EVENT_FACTS, said, strict=True))


def matches(wanted: EventFilter, event: Event, project: str, scope: Json | None = None) -> bool:
    """`project` is that of whoever is waiting. Raises TemplateFault if `when` does."""
    if event.event_type != wanted.event_type or event.throttle is not Throttle.FULL:
        return False
    if (wanted.project or project) not in (event.project, ANY_PROJECT):
        return False
    if short := _SHORTHANDS.get(wanted.event):
        lacks = short.needs and not _at(event.payload, short.needs)
        repeats = short.unless and _at(event.payload, short.unless)
        if lacks or repeats or event.payload.get("state") not in short.states:
            return False
    if not all(_agrees(_at(event.payload, path), it) for path, it in wanted.where.items()):
        return False
    return not wanted.when or bool(
        evaluate(wanted.when, (scope or {}) | {"event": facts_of(event)})
    )


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _agrees(found: object, wanted: object) -> bool:
    """Compared as text, so that 7 is "7". A list in the payload need only hold the value."""

    def texts(value: object) -> set[str]:
        return {as_text(each) for each in (value if isinstance(value, list) else [value])}

    return bool(texts(found) & texts(wanted))
