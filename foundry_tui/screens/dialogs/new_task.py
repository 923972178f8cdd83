"""Submitting a task."""

from contextlib import suppress

from engine.control import board, tasks
from engine.control.submission import Scheduling
from engine.control.tasks import NewTask
from foundry_tui.desk import Desk, Draft
from foundry_tui.engine_room import Duty
from foundry_tui.screens.dialogs.form import Field, Form
from stores import times
from stores.errors import Refused, SettingsError


def agent_field(desk: Desk, otherwise: str) -> Field:
    """The demo offers no real agent. Submitting reports an unreadable agents.json."""
    names = []
    if desk.engine.duty is not Duty.DEMO:
        with suppress(SettingsError):
            names = tasks.providers(desk.store)
    return Field("agent", "Agent", choices={"": otherwise} | {name: name for name in names})


def new_task_form(desk: Desk, project: str | None) -> Form:
    store = desk.store
    names = {each.name: each.name for each in board.known_projects(store)}
    if not names:
        raise Refused("A task needs a project. Press S to scan a folder for repositories.")

    async def submit(entered: Draft) -> str:
        start = entered["start"].strip()
        task = NewTask(
            entered["project"],
            entered["objective"],
            agent=entered["agent"] or None,
            no_land=bool(entered["no_land"]),
            scheduling=Scheduling(not_before=times.parse_moment(start) if start else None),
        )
        item = await tasks.submit_task(store, task)
        return f"Queued {item.id} in {item.project}."

    draft = desk.drafts["new task"]
    if not draft.get("objective", "").strip():
        draft.clear()
    landing = {"": "as the project says", "yes": "keep it for me to land"}
    fields = [
        Field("objective", "Objective", hint="What should the agent do?", prose=True),
        Field("project", "Project", project or "", choices=names),
        agent_field(desk, "the project's"),
        Field("no_land", "Landing", choices=landing),
        Field("start", "Start", hint="now, or after 30m, 2h, 1d"),
    ]
    return Form("New task", fields, submit, draft)
