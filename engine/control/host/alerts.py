"""Finding out whether alerts get through."""

import asyncio
import secrets
import tempfile
from functools import partial
from pathlib import Path

from engine.control.owner import hostname, require_owner
from engine.gateways.alerts import send
from engine.gateways.checks import Check
from engine.gateways.processes import passing_processes
from stores import times
from stores.errors import Refused
from stores.hosting import alerts
from stores.hosting.alerts import Alert
from stores.settings.notifications import AlertTarget
from stores.store import Store


async def send_test(store: Store) -> list[Check]:
    """From this process and at once, so it needs no engine and leaves no record."""
    await require_owner(store)
    file = store.notifications
    if not (targets := file.read().targets):
        raise Refused(f'Alerts have nowhere to go. Put "urls" or a "command" in {file.path}.')
    alert = Alert(
        id=f"test:{secrets.token_hex(8)}",
        topic="test",
        title="A test from Foundry",
        body=f"Alerts from {hostname()} will arrive here.",
        occurred_at=times.now(),
    )
    return await asyncio.gather(*(_try(alert, target) for target in targets))


async def _try(alert: Alert, target: AlertTarget) -> Check:
    with tempfile.TemporaryDirectory(prefix="foundry-") as folder:
        async with passing_processes() as processes:
            fault = await send(alert, target, processes, Path(folder))
    return Check(subject=target.label, status="problem" if fault else "ok", detail=fault or "sent")


async def checks(store: Store) -> list[Check]:
    """How the last alert to each target fared. Sends nothing."""
    found = []
    for target in () if store.notifications.problem() else store.notifications.read().targets:
        last = await store.db.read(partial(alerts.last_tried, target=target.key))
        if last and last.fault:
            detail = f"the last alert to {target.label} was not sent: {last.fault}"
            fix = f"Check {store.notifications.path}, then run `foundry alerts test`."
            found.append(Check(subject="alerts", status="warning", detail=detail, fix=fix))
        else:
            state = "the last was sent" if last else "none sent yet; try `foundry alerts test`"
            detail = f"{target.label}: {state}"
            found.append(Check(subject="alerts", status="ok", detail=detail))
    return found
