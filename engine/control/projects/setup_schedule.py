"""Telling the owner what the schedule pays for, before it has cost them anything."""

from collections.abc import Callable

from engine.control.projects.setup_dialogue import Dialogue, Offer
from engine.gateways.checks import Check
from stores.settings.sentinels import Sentinel
from stores.store import Store
from stores.text import dollars

_SUBJECT = "schedule"
_PAID_REPORTS = {
    "commit_digest_started": "if there are commits",
    "ops_digest_started": "if 25 events or an anomaly are waiting",
}
"""The nightly run is not here, since it runs agents only in projects that ask for them."""


async def settle_schedule(
    store: Store, dialogue: Dialogue, tell: Callable[[Check], None], *, ask: bool, decline: bool
) -> dict[str, bool]:
    """Returns the sentinels that it has switched off, as settings."""
    known = store.sentinels.current().seeded().sentinels
    paid = [it for it in known if it.enabled and it.emit.event_type in _PAID_REPORTS]
    if not paid:
        return {}
    names = " and ".join(sentinel.name for sentinel in paid)
    if not decline:
        cap = store.pacing.current().max_usd_per_day
        within = "with no daily cap" if cap is None else f"within {dollars(cap)} a day"
        detail = f"pays for an agent run for each digest, {within}: {'; '.join(map(_when, paid))}"
        fix = "To decline, add --no-scheduled-spend, or use `foundry sentinel disable NAME`."
        tell(Check(subject=_SUBJECT, status="ok", detail=detail, fix=fix))
        offer = Offer(f"Turn off {names}, so that no report costs money?", recommended=False)
        if not (ask and await dialogue.agrees(offer)):
            return {}
    from engine.control.upkeep import sentinels  # Loads every formation.

    for sentinel in paid:
        await sentinels.set_enabled(store, sentinel.name, enabled=False)
    tell(Check(subject=_SUBJECT, status="ok", detail=f"turned off {names}"))
    return {f"sentinels.{sentinel.name}.enabled": False for sentinel in paid}


def _when(sentinel: Sentinel) -> str:
    return f"{sentinel.name} ({sentinel.schedule.cron}) {_PAID_REPORTS[sentinel.emit.event_type]}"
