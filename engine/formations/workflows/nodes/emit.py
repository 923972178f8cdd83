"""`emit` nodes. The event begins work of its own, and cannot steer the item that emitted it."""

from functools import partial

from engine.core.stamping import new_span_id
from engine.formations.emission import emit_root, require_readable, wire_name
from engine.formations.workflows.language.definition import Emit
from engine.formations.workflows.language.templates import fill, render
from engine.formations.workflows.nodes.visit import NodeFailed, Result, Visit
from stores import items
from stores.database import Tx
from stores.source import Source, SourceKind
from stores.work_item import WorkItem

MOST_GENERATIONS = 10


async def run_emit_node(visit: Visit, node: Emit) -> Result:
    from engine.formations import catalog  # Which imports this formation.

    step = visit.step
    project = render(node.project, visit.scope).strip() or step.item.project
    name, payload = wire_name(node.event, project), fill(node.payload, visit.scope)
    router = catalog.build_router(step.store)
    require_readable(router, name, payload)
    if catalog.is_work_root(name) and not catalog.is_routine(name):
        step.store.registry.current().get(project)
        if await step.read(partial(_generation, item=step.item)) >= MOST_GENERATIONS:
            raise NodeFailed(f"{MOST_GENERATIONS} items in a row have each started the next")
    cause = step.place.envelope
    envelope = cause.but(
        project=project,
        source=Source(kind=SourceKind.WORK_ITEM, ref=step.item.id),
        span_id=new_span_id(),
        parent_span_id=cause.span_id,
        gather_id=None,
    )
    emit = partial(emit_root, router=router, event_type=name, payload=payload, envelope=envelope)
    return Result({"ok": True}, f"emitted {name}", changes=[emit])


def _generation(tx: Tx, item: WorkItem) -> int:
    """How many items led to this one with no person in between, counting itself."""
    source = item.source
    if item.resumes or source is None or source.kind is not SourceKind.WORK_ITEM:
        return 1
    parent = items.find(tx, source.ref)
    return 1 + (_generation(tx, parent) if parent else 0)
