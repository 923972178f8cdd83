"""Which triggers led to an event.

None is started by an event that it led to. There are only so many triggers, so every line ends.
"""

from engine.formations.workflows.payloads import WorkflowRequested
from stores import events
from stores.database import Tx
from stores.events import Logged
from stores.work import items
from stores.work.source import Source, SourceKind


def triggers_behind(tx: Tx, logged: Logged) -> set[str]:
    """A triggered run begins a trace. Its answers, resumes and landings begin others."""
    traces, visited = {logged.event.trace_id}, set[str]()
    ids = [logged.filing.item_id, _item_of(logged.event.source)]
    while ids:
        if (id_ := ids.pop()) and id_ not in visited and (item := items.find(tx, id_)):
            visited.add(id_)
            traces.add(item.trace_id)
            ids += [item.follows, *item.continues, _item_of(item.source)]
    roots = (events.first_in_trace(tx, trace) for trace in traces if trace)
    requests = (
        WorkflowRequested.model_validate(root.payload)
        for root in roots
        if root and root.event_type == WorkflowRequested.EVENT
    )
    return {name for request in requests if request.triggered for name in request.triggered.by}


def _item_of(source: Source | None) -> str | None:
    return source.ref if source and source.kind is SourceKind.WORK_ITEM else None
