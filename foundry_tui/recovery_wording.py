"""What the command line and the control centre say of a backup or a restore."""

from collections import Counter

from engine.control.recovery.backup import BackedUp
from engine.control.recovery.catching_up import CaughtUp
from engine.control.recovery.restore import Restored
from foundry_tui import wording
from stores.text import counted


def backed_up(done: BackedUp) -> str:
    return f"Backed up {counted(done.files, 'file')} to {done.file} ({wording.size(done.bytes)})."


def restored(done: Restored) -> list[str]:
    lines = [_source(done)]
    if done.caught_up:
        lines += _caught_up(done.caught_up)
    elif not done.afresh:
        since = f"Replayed {counted(done.replayed, 'later change')}. " if done.replayed else ""
        lines.append(f"{since}Nothing is lost, and unfinished work carries on.")
    if done.set_aside:
        lines.append(f"What was there before is in {done.set_aside}.")
    return lines


def _source(done: Restored) -> str:
    if done.afresh:
        return "Started afresh. The settings stay, and no earlier work or spend is counted."
    items = counted(done.items, "item")
    if done.source and done.taken_at:
        return f"Restored {items} from {done.source}, taken {wording.stamp(done.taken_at)}."
    return f"There was no copy, so {items} came from the home's logs."


def _caught_up(found: CaughtUp) -> list[str]:
    states = Counter(found.items.values())
    tally = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    lines = [f"Caught up from the repositories and {counted(found.events, 'exported event')}."]
    if tally:
        lines.append(f"Moved since the copy: {tally}.")
    if not found.events:
        lines.append("Without later events, any spend or cancellation since the copy is unknown.")
    lines += [f"Campaign {name} is paused until you resume it." for name in found.paused_campaigns]
    lines += [
        f"Campaign {name} is newer than the copy. Add it again." for name in found.lost_campaigns
    ]
    return lines
