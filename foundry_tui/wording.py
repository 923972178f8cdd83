"""How states, times and sizes read, on screen and on the command line alike."""

from datetime import datetime, timedelta

from stores import times
from stores.text import counted, dollars
from stores.work.items import Kind, State, WorkItem
from stores.work.runs import GateResult
from stores.work.sessions import AgentSession, Basis

# A state is never told by colour alone.
STATE_MARKS = {
    State.SUBMITTED: "○",
    State.QUEUED: "○",
    State.HELD: "‖",
    State.RUNNING: "●",
    State.PRESERVED: "◆",
    State.NEEDS_DECISION: "?",
    State.FAILED: "✗",
    State.LANDED: "✓",
    State.CANCELLED: "–",
}


def state(item: WorkItem) -> str:
    """Whatever succeeds is stored as `landed`, even a scan or a workflow that changed nothing."""
    is_a_change = item.kind in (Kind.TASK, Kind.CAMPAIGN_CYCLE, Kind.MAJOR_UPGRADE)
    has_landed = is_a_change or item.outcome.landings or item.outcome.landed_by
    return "done" if item.state is State.LANDED and not has_landed else item.state


def duration(span: timedelta) -> str:
    seconds = span.total_seconds()
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def milliseconds(count: int | None) -> str:
    return "" if count is None else duration(timedelta(milliseconds=count))


def age(moment: datetime) -> str:
    seconds = (times.now() - moment).total_seconds()
    for unit, length in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit}"
    return "now"


def stamp(moment: datetime) -> str:
    return times.rfc3339(moment.replace(microsecond=0))


def size(count: int) -> str:
    for unit, length in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= length:
            return f"{count / length:.1f} {unit}"
    return counted(count, "byte")


def branch(index: int | None) -> str:
    return "" if index is None else f"branch {index + 1}"


def stage(session: AgentSession) -> str:
    """In a workflow, after its node and its branch."""
    where = ", ".join(filter(None, [session.node, branch(session.branch)]))
    return ": ".join(filter(None, [where, session.stage]))


def who_ran(session: AgentSession) -> str:
    """The stage and its provider, with whatever was unusual about the choice."""
    notes = [
        session.fallback_for and f"for {session.fallback_for}",
        session.repair_with and f"last repair, on {session.model or session.repair_with}",
        session.continues and ("session gone" if session.found_gone else "continued"),
    ]
    said = ", ".join(filter(None, notes))
    return f"{stage(session)} by {session.provider}" + f" ({said})" * bool(said)


def cost(session: AgentSession) -> str:
    """Of a run that has ended."""
    priced = session.cost
    if priced and priced.usage_fault and priced.usd is None:
        return f"unmeasured ({priced.usage_fault})"
    if priced is None or priced.basis is Basis.UNMEASURED:
        return "unmeasured"
    amount = "unpriced" if priced.usd is None else dollars(priced.usd)
    partial = priced.basis is Basis.PARTIALLY_PRICED and priced.usd is not None
    label = " (estimate)" if priced.estimated_usd else " (partial)" * partial
    return ", ".join(
        filter(
            None, [f"{priced.total_tokens:,} tokens" * bool(priced.total_tokens), amount + label]
        )
    )


def failures(gate: GateResult, most: int) -> str:
    """A line for each failing test or error."""
    found = gate.failures or ()
    lines = [": ".join(filter(None, [it.title, it.gist])) for it in found[:most]]
    more = len(found) - len(lines) + gate.failures_left_out
    return "\n".join([*lines, f"and {more} more"] if more else lines)


def blame(gate: GateResult) -> str:
    """Why a gate's failure is not put down to the change, if it is not."""
    if gate.flaky:
        return "flaky: it failed, then passed twice" if gate.passed else "flaky"
    if gate.red_on_base:
        return f"red on {gate.red_on_base.branch} too"
    return "a fault of the environment" if gate.environment_fault else ""
