"""A night's firings and reports, for the fixed morning."""

import os
from datetime import timedelta

from engine.control.upkeep import sentinels
from stores.hosting import firings
from stores.hosting.firings import Firing, FiringHistory, FiringKind
from stores.work.items import State
from tests.foundry_tui.support_ledger import file, work_item
from tests.foundry_tui.support_morning import NOW

SUMMARY = """\
# Nightly summary

**1 improved, 1 preserved.** See [the run](https://example.com/runs/9).

| Project | Outcome | Detail |
| --- | --- | --- |
| portal | improved | Split `describe` so that each carrier is handled in one place |
| parcel-cli | preserved | The test gate still failed after three retries |

## Needs you

1. `foundry queue show wi_0123abcd`
   - test\\_spaces fails on a line of *only* spaces

> config-kit was skipped: it has no gates.
"""


def write_report(path, text, hours_ago=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (0, (NOW - timedelta(hours=hours_ago)).timestamp()))


async def set_up_night(store):
    home = store.home
    await sentinels.set_enabled(store, "nightly-supply-chain", False)
    write_report(home.audits / "runs/2027-03-09/summary.md", SUMMARY, 2)
    write_report(home.triage / "2027-03-09.md", "# Triage", 3)
    write_report(home.digests / "2027-03-08.md", "# Commits", 16)

    def fired(tx, hours_ago, state, reason):
        item = file(tx, work_item(reason, state, project="system", minutes_ago=60, reason=reason))
        at = NOW - timedelta(hours=hours_ago, minutes=40)
        return Firing(at=at, fate=FiringKind.FIRED, event_id=item.root_event_id)

    def write(tx):
        night = FiringHistory(name="nightly-maintenance", cron="0 2 * * *", settled_until=NOW)
        missed = Firing(
            at=NOW - timedelta(days=3, hours=6, minutes=40), fate=FiringKind.MISSED, count=3
        )
        ran = fired(tx, 6, State.LANDED, "1 improved, 1 preserved")
        firings.save(tx, night.noting(missed).noting(ran))
        broke = fired(tx, 8, State.FAILED, "the intake cannot be read")
        ops = FiringHistory(name="ops-digest", cron="0 */3 * * *", settled_until=broke.at)
        firings.save(tx, ops.noting(broke))

    await store.db.transaction(write)
