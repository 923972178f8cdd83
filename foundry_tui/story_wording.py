"""A workflow run's story in lines, on screen and on the command line alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from engine.control.work.workflow_story import Leg, Stop, Story
from foundry_tui import graph, wording
from stores.text import dollars, one_line
from stores.work.items import State

_BY_OK = {True: State.LANDED, False: State.FAILED}


@dataclass(frozen=True)
class StoryLine:
    indent: int
    state: State | None
    """None for a heading."""
    name: str
    facts: str = ""
    summary: str = ""

    @property
    def lead(self) -> str:
        return " " * self.indent + (f"{wording.STATE_MARKS[self.state]} " if self.state else "")


def lines(story: Story) -> Iterator[StoryLine]:
    lead = story.lead
    yield StoryLine(0, None, one_line(lead.objective, 200))
    yield StoryLine(0, None, "", " · ".join([lead.project, *graph.headline(story.run)]))
    for leg in story.legs:
        yield StoryLine(0, None, "")
        facts = f"{leg.item_id[:11]} · {wording.stamp(leg.at)}"
        yield StoryLine(0, None, _beginning(leg), facts, one_line(leg.note or "", 300))
        for stop in leg.stops:
            yield _stop(stop, leg)
            for it in sorted(stop.branches, key=lambda it: it.branch or 0):
                which = wording.branch(it.branch)
                yield StoryLine(4, _BY_OK[it.success], it.node, which, one_line(it.summary, 200))
        if leg.usd_after:
            yield StoryLine(2, None, "", f"review and repairs {dollars(leg.usd_after)}")
    yield StoryLine(0, None, "")
    commit = (lead.outcome.landed_commit or "")[:12]
    facts = "" if commit in lead.reason else commit
    yield StoryLine(0, lead.state, lead.state.replace("_", " "), facts, lead.reason)


def _beginning(leg: Leg) -> str:
    if leg.back_to is None:
        return leg.began.capitalize()
    if leg.began == "forked":
        return f"Forked from {leg.back_to.item_id[:11]} at {leg.back_to.node}"
    return f"Rewound to {leg.back_to.node}"


def _stop(stop: Stop, leg: Leg) -> StoryLine:
    if stop.ok is not None:
        state = _BY_OK[stop.ok]
    elif stop.seconds is not None:
        state = State.NEEDS_DECISION
    else:  # Only a nested workflow is left without having ended.
        state = leg.state if stop is leg.stops[-1] else State.QUEUED
    facts = [
        stop.type,
        wording.duration(timedelta(seconds=stop.seconds))
        if stop.ok is not None and stop.seconds
        else "",
        dollars(stop.usd) if stop.usd else "",
        f"{stop.tokens:,} tokens" if stop.tokens else "",
        "undone" if stop.undone else "",
    ]
    return StoryLine(
        2, state, stop.node, " · ".join(filter(None, facts)), one_line(stop.summary, 200)
    )
