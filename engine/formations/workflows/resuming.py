"""Where a run stands when an item begins: at its start, or where an earlier item left it."""

import re
from collections.abc import Sequence

from engine.formations.workflows import rewinding, walk
from engine.formations.workflows.language import branches, library
from engine.formations.workflows.language.definition import Nested
from engine.formations.workflows.payloads import Resumption, WorkflowRequested
from engine.work import transitions
from stores.database import Tx
from stores.errors import InvalidInput, Refused, SettingsError
from stores.formats import yaml
from stores.home import Home
from stores.record import Json
from stores.work import items, workflow_checkpoints, workflow_runs
from stores.work.workflow_runs import BranchRecord, Frame, Halt, WorkflowFile, WorkflowRun


def new_run(home: Home, request: WorkflowRequested, item_id: str) -> WorkflowRun:
    files = library.load(home, library.locate(home, request.workflow, home.workflows))
    return walk.begin(item_id, files, request.vars, request.budget)


def resumed_run(
    home: Home, earlier: WorkflowRun, request: WorkflowRequested, item_id: str
) -> WorkflowRun:
    resumption = request.resumes
    assert resumption is not None
    run = earlier.but(
        item_id=item_id,
        earlier_items=() if resumption.fork else earlier.item_ids,
        caps=earlier.caps.overridden_by(request.budget),
        guidance=(*earlier.guidance, *filter(None, [resumption.note])),
        waits={key: it.but(until=None) for key, it in earlier.waits.items()},
        halt=None,
    )
    files = library.load(home, run.files[0].path) if resumption.force else run.files
    run = _refitted(run, files, request.vars)
    going_on = {n: _to_go_on(it) for n, it in run.frame.branches.items() if _fits(run, it)}
    run = run.here(branches=going_on)
    if resumption.answer is None or earlier.halt is None:
        return run
    return _answered(run, earlier.halt, resumption.answer)


def _fits(run: WorkflowRun, branch: BranchRecord) -> bool:
    """A branch begins again if an edit of the file has taken its place away."""
    if branch.has_ended and branch.error is None:
        return True
    workflow, progress = walk.current(run), branch.progress
    return progress is None or (
        branches.is_long(workflow, branch.node)
        and progress.at in branches.body(workflow, branch.node)
    )


def _to_go_on(branch: BranchRecord) -> BranchRecord:
    return branch.but(error=None, work=branch.work and branch.work.but(provided=None))


def earlier_run(tx: Tx, resumption: Resumption) -> WorkflowRun:
    """As it is to be taken up: where it stopped, or where it is going back to."""
    item_id = resumption.item_id
    if not resumption.fork:
        transitions.require_latest(items.get(tx, item_id))
    run = workflow_runs.find(tx, item_id)
    if run is None:
        raise Refused(f"{item_id} has no workflow run to take up.")
    run = workflow_runs.priced(tx, run)
    if resumption.back_to is None:
        return run
    checkpoint = workflow_checkpoints.get(tx, resumption.back_to)
    return rewinding.gone_back(run, checkpoint, afresh=resumption.fork)


def require_unchanged(run: WorkflowRun, resumption: Resumption) -> None:
    id_, mark = run.item_id[:11], resumption.back_to
    if mark and resumption.fork:
        command = f"`foundry workflow fork {id_} --node {mark.node} --force`"
    elif mark:
        command = f"`foundry workflow rewind {id_} --node {mark.node} --force`"
    else:
        command = f"`foundry workflow resume {id_} --force`"
    for file in run.files:
        try:
            if yaml.read_text(file.path) == file.text:
                continue
        except SettingsError as error:
            raise Refused(f"{error}. The run cannot be resumed without that file.") from None
        raise Refused(
            f"{file.path} has changed since the run began. To go on with it as it is now, use"
            f" {command}."
        )


def choice_and_note(decision: str, choices: Sequence[str]) -> tuple[str, str]:
    """A choice, in words or by its number, then perhaps a note after `:`, `,` or a line break."""
    if not choices:
        return decision, ""
    spellings = {str(n): choice for n, choice in enumerate(choices, start=1)}
    spellings |= {choice: choice for choice in choices}
    for spelling in sorted(spellings, key=len, reverse=True):
        pattern = rf"{re.escape(spelling)}[ .]*(?:[:,\r\n](.*))?"
        if found := re.fullmatch(pattern, decision.strip(), re.IGNORECASE | re.DOTALL):
            return spellings[spelling], (found[1] or "").strip()
    raise InvalidInput(
        f"Answer with one of: {', '.join(choices)}. A note may follow it, after a colon."
    )


def _answered(run: WorkflowRun, question: Halt, decision: str) -> WorkflowRun:
    answer, note = choice_and_note(decision, question.choices)
    said = ": ".join(filter(None, [answer, note]))
    run = run.but(guidance=(*run.guidance, transitions.ruling(question.reason, said)))
    return walk.finish(walk.counted_step(run), {"ok": True, "answer": answer, "note": note}, said)


def _refitted(run: WorkflowRun, files: tuple[WorkflowFile, ...], given: Json) -> WorkflowRun:
    """To files that may have been edited. A nested workflow that is no longer called is left."""
    run, frames = run.but(files=files), list[Frame]()
    for frame in run.frames:
        if frames:
            outer = frames[-1]
            caller = walk.workflow_at(run, outer.path).nodes[outer.at]
            calls = walk.file_at(run, outer.path).calls
            if not isinstance(caller, Nested) or calls[caller.workflow] != frame.path:
                break
        frames.append(_refitted_frame(run, frame, {} if frames else given))
    return run.but(frames=tuple(frames))


def _refitted_frame(run: WorkflowRun, frame: Frame, more: Json) -> Frame:
    workflow = walk.workflow_at(run, frame.path)
    if frame.at not in workflow.nodes:
        raise Refused(f"The run stopped at '{frame.at}', which {frame.path} no longer has.")
    given = {name: value for name, value in frame.given.items() if name in workflow.vars} | more
    values, nodes = walk.bind(workflow, given), walk.outline(workflow)
    for name in nodes.keys() & frame.nodes.keys():
        was = frame.nodes[name]
        nodes[name] = nodes[name].but(visits=was.visits, ok=was.ok, summary=was.summary)
    return frame.but(name=workflow.name, budget=workflow.budget, given=values, nodes=nodes)
