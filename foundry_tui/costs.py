"""How a cost reads. What is not known never reads as nothing, and a lower bound says so."""

from textual.content import Content

from engine.control.activity.spend import Tally, Today
from foundry_tui.spend_wording import why_no_cost
from foundry_tui.styles import BAD, CAUTION, LIVE, MUTED, styled
from stores.text import dollars

AT_LEAST = "≥"
ABOUT = "≈"


def is_lower_bound(tally: Tally) -> bool:
    return bool(tally.unmeasured or tally.partial)


def sign(tally: Tally) -> str:
    return ABOUT if tally.estimated_usd else AT_LEAST * is_lower_bound(tally)


def cost(tally: Tally) -> Content:
    if tally.usd:
        return styled(sign(tally), dollars(tally.usd))
    if why := why_no_cost(tally):
        return styled((why, CAUTION))
    return styled(("–", MUTED)) if tally.runs == tally.running else styled(dollars(0))


def caveats(tally: Tally) -> str:
    counts = {"unmeasured": tally.unmeasured, "partial": tally.partial}
    return ", ".join(f"{count} {label}" for label, count in counts.items() if count)


def doubts(tally: Tally) -> str:
    """To stand beside `cost`, which says as much itself when nothing is known."""
    return caveats(tally) if tally.usd else ""


def cap(amount: float) -> str:
    return dollars(amount).removesuffix(".00")


def spent_today(today: Today, *, roomy: bool) -> Content:
    label = ("today " * roomy, MUTED)
    if today.unmeasured and not today.usd:
        return styled(label, ("unmeasured", CAUTION))
    amount = AT_LEAST * bool(today.unmeasured) + dollars(today.usd)
    if today.cap_usd is None:
        return styled(label, amount)
    style = f"bold {BAD}" if today.usd >= today.cap_usd else ""
    return styled(label, (amount, style), (f" of {cap(today.cap_usd)}" * roomy, MUTED))


def bar(part: float, whole: float, width: int, style: str = LIVE) -> Content:
    """Only nothing looks empty, and only everything looks full."""
    filled = width if part >= whole else min(width - 1, max(1, round(width * part / whole)))
    filled *= part > 0
    return styled(("━" * filled, style), ("┄" * (width - filled), MUTED))
