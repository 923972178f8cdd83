"""How a sentinel looks as a row, and in full."""

import json

from textual.content import Content

from engine.control.schedule import Entry, Scheduled
from foundry_tui.ink import BAD, BOLD, CAUTION, GOOD, LIVE, MUTED, column, dotted, ink, spread
from foundry_tui.reading.passages import GAP, Paragraph, say
from foundry_tui.schedule_wording import account, tally, verdict, when
from foundry_tui.screens.work.summary import field
from stores.engine_card import Role
from stores.events import Throttle

_STYLES = {"running": LIVE, "succeeded": GOOD, "failed": BAD}
_NAME, _CRON, _NEXT = 24, 16, 18
_NARROW, _WIDE = 70, 100
_REMEDY = " `foundry service install` keeps an engine running."


def sentinel_line(it: Scheduled, width: int) -> Content:
    """A narrow row has room for only the mark of the last firing, or of a skip since."""
    style = "" if it.sentinel.enabled else MUTED
    following = f"next {when(it.next_fire_at)}" if it.next_fire_at else "off"
    if width < _NARROW:
        mark = _verdict(it.recent[0])[:1] if it.recent else ink(" ")
        return spread(
            ink(mark, " ", column(it.sentinel.name, width, style).rstrip()),
            ink((following, style)),
            width,
        )
    last = ink((f"last {when(it.last.firing.at)} ", MUTED), _verdict(it.last)) if it.last else ink()
    skipped = (f"! {tally(it.skipped)} skipped" if it.skipped else "", CAUTION)
    return ink(
        column(it.sentinel.name, _NAME - 2, style),
        "  ",
        column(it.sentinel.schedule.cron, _CRON, MUTED) + " " if width >= _WIDE else "",
        column(following, _NEXT, style),
        dotted(last, skipped) or ("never fired", MUTED),
    )


def describe(it: Scheduled) -> list[Paragraph]:
    emit, due = it.sentinel.emit, it.next_fire_at
    dry_run = "dry run" if emit.throttle is Throttle.DRY_RUN else ""
    facts = [
        field("Schedule", it.sentinel.schedule.cron),
        field(
            "Next", f"{due.astimezone():%A %d %B, %H:%M %Z}" if due else "never, while it is off"
        ),
        field("Emits", dotted(emit.event_type, emit.project, dry_run)),
    ]
    if emit.payload:
        facts.append(field("Payload", json.dumps(emit.payload, ensure_ascii=False)))
    history = [
        say(_verdict(entry), "  ", account(entry), lead=column(when(entry.firing.at), 13, MUTED))
        for entry in it.recent
    ]
    return [*facts, GAP, say(("Recent firings", BOLD)), *(history or [say(("None yet", MUTED))])]


def keeper_line(timekeeper: Role | None, here: bool) -> Content:
    if timekeeper is Role.LASTING:
        return ink(("✓ ", GOOD), "A headless engine fires these, and carries on after you quit.")
    if here:
        warning = "Nothing will fire after you quit."
    elif timekeeper:
        warning = "Nothing will fire after the other Foundry screen quits."
    else:
        warning = "Nothing is firing, now or after you quit."
    return ink((f"! {warning}", f"bold {CAUTION}"), (_REMEDY, MUTED))


def _verdict(entry: Entry) -> Content:
    return ink((verdict(entry), _STYLES.get(entry.result.outcome, "") if entry.result else CAUTION))
