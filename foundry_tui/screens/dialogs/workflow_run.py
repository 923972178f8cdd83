"""A workflow run's report, and the form that rewinds or forks it."""

from collections import Counter
from functools import partial

from engine.control import Store
from engine.control.work import rewinding, workflow_story
from engine.control.work.rewinding import GoingBack
from engine.control.work.workflows import Revision
from foundry_tui import story_wording
from foundry_tui.app_state import AppState, Draft
from foundry_tui.reading.passages import say
from foundry_tui.screens.dialogs.form import Field, Form, amount
from foundry_tui.screens.dialogs.new_task import agent_field
from foundry_tui.screens.dialogs.report import ReportDialog
from foundry_tui.styles import BOLD, MUTED, STATE_STYLES, flat, styled
from stores.text import shorten
from stores.work.items import WorkItem
from stores.work.workflow_runs import WorkflowBudget

_IF_EDITED = {"": "refuse", "use": "use it as it is now"}


async def report_dialog(store: Store, item: WorkItem) -> ReportDialog:
    paragraphs = [
        say(
            (flat(line.name), "" if line.indent else BOLD),
            (f"{'  ' * bool(line.name)}{line.facts}" * bool(line.facts), MUTED),
            f"  {flat(line.summary)}".rstrip(),
            lead=(line.lead, STATE_STYLES.get(line.state, MUTED) if line.state else ""),
        )
        for line in story_wording.lines(await workflow_story.story(store, item.id))
    ]
    return ReportDialog("The run so far", paragraphs)


async def going_back_form(app_state: AppState, item: WorkItem, *, fork: bool) -> Form:
    store, verb = app_state.store, "Fork" if fork else "Rewind"
    if not fork:
        await store.db.read(partial(rewinding.require_rewindable, item_id=item.id))
    past, seen = await rewinding.past(store, item.id), Counter[str]()
    visits, labels = Counter(mark.node for mark in past), {}
    for mark in past:
        seen[mark.node] += 1
        which = f", visit {seen[mark.node]}" * (visits[mark.node] > 1)
        labels[f"{seen[mark.node]} {mark.node}"] = mark.node + which

    async def submit(entered: Draft) -> str:
        visit, _, node = entered["node"].partition(" ")
        cap = entered["cap"].strip()
        caps = WorkflowBudget(max_cost_usd=amount(cap, "Dollar cap") if cap else None)
        revision = Revision(caps, force=bool(entered["file"]))
        back = GoingBack(node, int(visit), revision, entered["note"], entered["agent"] or None)
        queued = await (rewinding.fork if fork else rewinding.rewind)(store, item.id, back)
        return f"Queued {queued.id}, from {node}."

    fields = [
        Field("node", "Back to", [*labels][-1], choices=labels),
        Field("note", "Note", hint="For its agents and the reviewer", prose=True),
        Field("file", "If file edited", choices=_IF_EDITED),
        agent_field(app_state, "the same as before"),
        Field("cap", "Dollar cap", hint="the same as before"),
    ]
    rest = "This run is left as it is." if fork else "Its later work stays on a branch."
    intro = styled(
        (f"{item.project}  ", MUTED),
        shorten(flat(item.objective), 56),
        (f"\n\nGoes on from a node, with the files as they were then. {rest}", MUTED),
    )
    return Form(f"{verb} this run", fields, submit, app_state.drafts[f"{verb} {item.id}"], intro)
