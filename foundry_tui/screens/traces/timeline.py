"""A trace as rows: a tree of spans and steps with a bar for each, or its events in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from textual.content import Content

from engine.control.activity.traces import BlockSpan, Span, Trace
from foundry_tui import wording
from foundry_tui.reading.events import clock, event_line, payload
from foundry_tui.reading.passages import GAP, Paragraph, quote, say
from foundry_tui.screens.work.summary import field
from foundry_tui.styles import BAD, BOLD, CAUTION, GOOD, LIVE, MUTED, column, dotted, flat, styled
from stores.dispatch.steps import StepState
from stores.events import Event

MARKS = {
    StepState.PENDING: ("○", MUTED),
    StepState.RUNNING: ("●", LIVE),
    StepState.WAITING: ("‖", CAUTION),
    StepState.OK: ("✓", GOOD),
    StepState.FAILED: ("✗", BAD),
    StepState.STOOD_DOWN: ("–", MUTED),
}
_TOOK = 7


@dataclass(frozen=True)
class StepRow:
    block: BlockSpan
    branches: str
    begins: float
    ends: float
    """As fractions of the whole trace."""

    @property
    def key(self) -> str:
        return str(self.block.step.id)

    def draw(self, width: int) -> Content:
        step, bar = self.block.step, width // 3
        mark, style = MARKS[step.state]
        first = min(int(self.begins * bar), bar - 1)
        length = min(round((self.ends - self.begins) * bar), bar - first)
        name = styled((self.branches, MUTED), (mark, style), f" {step.block}")
        return styled(
            name.truncate(width - bar - _TOOK - 1, ellipsis=True, pad=True),
            (f"{wording.duration(self.block.duration):>{_TOOK}} ", MUTED),
            ("·" * first, "$border-blurred"),
            ("━" * length or "╸", style),
            ("·" * (bar - first - max(length, 1)), "$border-blurred"),
        )

    def describe(self) -> list[Paragraph]:
        step, took = self.block.step, wording.duration(self.block.duration)
        retried = f"attempt {step.attempt + 1}" if step.attempt else ""
        state = (step.state.replace("_", " "), MARKS[step.state][1])
        said = [say(dotted((step.block, BOLD), state, (took, MUTED), retried)), quote(step.summary)]
        if step.output:
            said += [GAP, say(("Output", MUTED)), quote(step.output.rstrip())]
        for event in self.block.emitted:
            said += [GAP, say(("Emitted ", MUTED), (event.event_type, BOLD)), payload(event)]
        trigger = self.block.trigger
        return [*said, GAP, say(("Ran on ", MUTED), (trigger.event_type, BOLD)), payload(trigger)]


@dataclass(frozen=True)
class EventRow:
    event: Event
    branches: str | None = None
    """Set for the opener of a span in the tree."""

    @property
    def key(self) -> str:
        return self.event.id

    def draw(self, width: int) -> Content:
        event = self.event
        if self.branches is not None:
            name = (flat(event.event_type), BOLD)
            return styled((self.branches, MUTED), name, (f"  {flat(event.project)}", MUTED))
        project = column(event.project, 11) + " " if width > 60 else ""
        return styled((f"{clock(event)} ", MUTED), project, event_line(event))

    def describe(self) -> list[Paragraph]:
        event = self.event
        facts = {
            "Project": event.project,
            "At": wording.stamp(event.occurred_at),
            "Id": event.id,
            "Cause": event.causation_id,
            "Trace": event.trace_id,
        }
        known = [field(label, (value, MUTED)) for label, value in facts.items() if value]
        return [say((event.event_type, BOLD)), payload(event), GAP, *known]


TimelineRow = StepRow | EventRow


def tree(trace: Trace) -> list[TimelineRow]:
    if trace.is_flat:
        return [EventRow(event) for event in trace.events]
    starts = [block.step.started_at or block.trigger.occurred_at for block in trace.blocks]
    ends = [start + block.duration for start, block in zip(starts, trace.blocks, strict=True)]

    def fraction(moment: datetime) -> float:
        return (moment - first).total_seconds() / whole

    def spans(found: Sequence[Span], indent: str, nested: bool) -> Iterator[TimelineRow]:
        for span in found:
            fork, stem = _fork(span is found[-1]) if nested else ("", "")
            yield EventRow(span.opener, indent + fork)
            for block in span.blocks:
                twig, below = _fork(block is span.blocks[-1])
                began = block.step.started_at or block.trigger.occurred_at
                extent = fraction(began), fraction(began + block.duration)
                yield StepRow(block, indent + stem + twig, *extent)
                yield from spans(block.children, indent + stem + below, nested=True)

    if starts:
        first = min(starts)
        whole = (max(ends) - first).total_seconds() or 1
    return list(spans(trace.spans, "", nested=False))


def first_to_read(rows: Sequence[TimelineRow]) -> int:
    """Where to start reading: the first step that is under way or has failed."""
    steps = ((n, row.block.step) for n, row in enumerate(rows) if isinstance(row, StepRow))
    return next((n for n, step in steps if step.state is not StepState.OK), 0)


def _fork(last: bool) -> tuple[str, str]:
    return ("└ ", "  ") if last else ("├ ", "│ ")
