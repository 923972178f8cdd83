"""Submitting a task."""

from contextlib import suppress

from engine.control import Store
from engine.control.work import board, tasks
from engine.control.work.submission import Scheduling
from engine.control.work.tasks import NewTask
from foundry_tui.app_state import AppState, Draft
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.screens.dialogs.form import Field, Form
from stores import times
from stores.errors import Refused, SettingsError
from stores.settings.hosts import THIS_HOST


def agent_field(app_state: AppState, otherwise: str) -> Field:
    """The demo offers no real agent. Submitting reports an unreadable agents.json."""
    names = []
    if app_state.engine.mode is not EngineMode.DEMO:
        with suppress(SettingsError):
            names = tasks.providers(app_state.store)
    return Field("agent", "Agent", choices={"": otherwise} | {name: name for name in names})


def project_field(app_state: AppState, selected: str | None, what: str) -> Field:
    names = {each.name: each.name for each in board.known_projects(app_state.store)}
    if not names:
        raise Refused(f"{what} needs a project. Press S to scan a folder for repositories.")
    return Field("project", "Project", selected or "", choices=names)


def pool_fields(store: Store, otherwise: dict[str, str], chosen: str | None = None) -> list[Field]:
    """None where there is no pool to choose."""
    names = [chosen] if chosen else []
    with suppress(SettingsError):
        names += tasks.pools(store)
    choices = otherwise | {name: name for name in names}
    return [Field("run_on", "Run on", chosen or "", choices=choices)] if names else []


def landing_field() -> Field:
    choices = {"": "as the project says", "yes": "keep it for me to land"}
    return Field("no_land", "Landing", choices=choices)


def _best_of_fields(app_state: AppState) -> list[Field]:
    counts = {str(n): f"{n} candidates" for n in range(2, tasks.MOST_CANDIDATES + 1)}
    best_of = Field("best_of", "Best of", choices={"": "one agent"} | counts)
    rivals = Field("rivals", "  Also by", hint="other agents, like codex, opencode")
    return [best_of] if app_state.engine.mode is EngineMode.DEMO else [best_of, rivals]


def new_task_form(app_state: AppState, project: str | None) -> Form:
    store = app_state.store
    where = project_field(app_state, project, "A task")

    async def submit(entered: Draft) -> str:
        start = entered["start"].strip()
        task = NewTask(
            entered["project"],
            entered["objective"],
            agent=entered["agent"] or None,
            no_land=bool(entered["no_land"]),
            supervised={"yes": True, "no": False}.get(entered["supervise"]),
            best_of=int(entered["best_of"] or 1),
            rivals=tasks.names_in(entered.get("rivals", "")),
            scheduling=Scheduling(
                not_before=times.parse_moment(start) if start else None,
                run_on=entered.get("run_on") or None,
            ),
        )
        item = await tasks.submit_task(store, task)
        return f"Queued {item.id} in {item.project}. {tasks.why_in_turn(store, item) or ''}".strip()

    draft = app_state.drafts["new task"]
    if not draft.get("objective", "").strip():
        draft.clear()
    fields = [
        Field("objective", "Objective", hint="What should the agent do?", prose=True),
        where,
        agent_field(app_state, "the project's"),
        *pool_fields(store, {"": "the project's", THIS_HOST: "this host"}),
        landing_field(),
        Field(
            "supervise", "Supervise", choices={"": "as the project says", "yes": "yes", "no": "no"}
        ),
        *_best_of_fields(app_state),
        Field("start", "Start", hint="now, or after 30m, 2h, 1d"),
    ]
    return Form("New task", fields, submit, draft)
