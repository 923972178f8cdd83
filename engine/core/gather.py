"""Scatter and gather. A child that fails or is cancelled is reported missing, never waited for."""

import secrets

from engine.core.claim import Claim, load
from engine.core.outcome import Scatter
from engine.core.payloads import Gathered, GatheredChild, MissingChild
from engine.core.router import Router
from stores import events, times
from stores.database import Tx
from stores.dispatch import chains, gathers, steps
from stores.dispatch.gathers import Gather
from stores.dispatch.steps import StepState
from stores.work import items


def scatter(tx: Tx, router: Router, claim: Claim, spec: Scatter) -> None:
    gather_id = "gth_" + secrets.token_hex(16)
    roots = [router.record_for(tx, claim, child, gather_id) for child in spec.children]
    for root in roots:
        router.begin(tx, root, claim.chain.item_id)
    gather = Gather(
        id=gather_id,
        chain_id=claim.chain.id,
        step_id=claim.step.id,
        children=tuple(root.id for root in roots),
        completed_by=tuple(payload.EVENT for payload in spec.completed_by),
        reduce_event=spec.reduce.EVENT,
        context=spec.context,
        gives_up_at=times.now() + spec.patience if spec.patience else None,
    )
    gathers.add(tx, gather)


def ready(tx: Tx) -> list[Gather]:
    """The gathers whose children have all ended. The parent's own steps come first."""
    return [
        gather
        for gather in gathers.waiting(tx)
        if steps.next_in(tx, gather.chain_id) is None
        and all(_has_ended(tx, child) for child in reversed(gather.children))
    ]


def stalled(tx: Tx) -> list[Gather]:
    """Those that have timed out. While any item runs, their children may be next in line."""
    overdue = [it for it in gathers.waiting(tx) if it.gives_up_at and it.gives_up_at <= times.now()]
    return overdue if overdue and all(item.parked for item in items.occupying(tx)) else []


def deliver(tx: Tx, router: Router, gather: Gather) -> None:
    claim = load(tx, steps.get(tx, gather.step_id))
    reports = [_report(tx, gather, child) for child in gather.children]
    arrived = tuple(report for report in reports if isinstance(report, GatheredChild))
    payload = Gathered(
        gather_id=gather.id,
        expected=len(reports),
        arrived=len(arrived),
        children=arrived,
        context=gather.context,
        missing=tuple(report for report in reports if isinstance(report, MissingChild)),
    )
    envelope = router.envelope_for(claim, gather.reduce_event)
    event = events.append(tx, gather.reduce_event, payload.to_json(), envelope, claim.filing)
    gathers.remove(tx, gather.id)
    router.route(tx, claim.chain, [event])


def _has_ended(tx: Tx, child: str) -> bool:
    item = items.with_root(tx, child)
    if chain := chains.find(tx, child):
        return chain.finished_at is not None or bool(item and item.aside)
    return item is None or not item.state.is_live


def _report(tx: Tx, gather: Gather, child: str) -> GatheredChild | MissingChild:
    if completion := events.last_in_chain(tx, child, gather.completed_by):
        return GatheredChild(
            project=completion.project,
            event_id=completion.id,
            event_type=completion.event_type,
            success=completion.payload.get("success") is not False,
            payload=completion.payload,
        )
    project, item = events.get(tx, child).project, items.with_root(tx, child)
    if item and item.state.is_live:
        return MissingChild(project=project, summary=f"still waiting: {item.reason}")
    ran = steps.started_in(tx, child)
    # What comes after the step that stopped it only saves its work.
    ended_badly = [step for step in ran if step.state in (StepState.FAILED, StepState.STOOD_DOWN)]
    if last := (ended_badly or ran)[-1:]:
        return MissingChild(project=project, block=last[0].block, summary=last[0].summary)
    return MissingChild(project=project, summary=item.reason if item else "no block took it")
