"""Noticing a home that the Rust Foundry kept, and remembering which have been imported."""

import os
import shlex
from functools import partial
from pathlib import Path

from stores import marks
from stores.recovery import loss
from stores.store import Store
from stores.text import digest

LEDGER, MISSIONS, PAUSES = "work-items.json", "campaigns.json", "pacing-state.json"
WATERMARK = "ops-digest.watermark"
MOVED_BY = {
    LEDGER: "FOUNDRY_WORK_ITEMS_PATH",
    MISSIONS: "FOUNDRY_CAMPAIGNS_PATH",
    PAUSES: "FOUNDRY_PACING_STATE_PATH",
    "traces": "FOUNDRY_TRACES_DIR",
    "preserved": "FOUNDRY_PRESERVED_DIR",
}
"""The variables that only the Rust Foundry reads."""
_ITS_OWN = (LEDGER, MISSIONS, PAUSES, "traces")


def mark_of(folder: Path) -> str:
    return f"imported:{digest(str(folder))}"


async def suggestion(store: Store) -> str | None:
    """What to tell the owner, if this very home is one and has not been imported."""
    home = store.home
    is_new = not home.database.exists() and not loss.has_recorded(home)
    only_logs = is_new and any(home.events.glob("*.jsonl"))
    moved = filter(None, (os.environ.get(MOVED_BY[name]) for name in _ITS_OWN))
    signs = [*(home.root / name for name in _ITS_OWN), *(map(Path, moved) if is_new else ())]
    if not only_logs and not any(path.exists() for path in signs):
        return None
    if await store.db.read(partial(marks.get, name=mark_of(home.root))):
        return None
    command = f"foundry import {shlex.quote(str(home.root))}"
    return f"This home holds the Rust Foundry's work. `{command}` brings it in."
