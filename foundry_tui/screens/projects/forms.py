"""Adding, finding and changing projects."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from textual import on
from textual.content import Content
from textual.widgets import Input

from engine.control import Store
from engine.control.projects import registry, setup
from engine.control.projects.registry import ProjectFields, Scan
from engine.control.projects.setup import Plan
from foundry_tui.app_state import AppState, Draft
from foundry_tui.reading.passages import GAP, Paragraph, say
from foundry_tui.screens.dialogs.form import YES_OR_NO, Field, Form, Submit
from foundry_tui.screens.dialogs.new_task import pool_fields
from foundry_tui.screens.dialogs.report import ReportDialog
from foundry_tui.styles import MUTED, styled, tick
from foundry_tui.text import clean
from stores.errors import FoundryError, InvalidInput, NotFound
from stores.settings.forges import ForgeKind
from stores.settings.registry import DEFAULT_REMOTE, LandingMode, Project
from stores.text import counted

_LANDINGS: dict[str, str] = {
    LandingMode.AUTO: "when gates and review pass",
    LandingMode.ASK: "ask me first",
    LandingMode.PR: "by pull request",
}
_MERGES = {
    "off": "a person merges each pull request",
    "merge": "once green, with a merge commit",
    "squash": "once green, squashed",
    "rebase": "once green, rebased",
}
_HERE = {"": "this host"}
_DETECTED = "detected"
_USUAL_TOKENS = "gh's login, GITEA_TOKEN or GITLAB_TOKEN"
_REPEATS = "like failures before its agent is told"
_UNTOUCHED = {"landing": LandingMode.AUTO, "push": "no"}
WHAT_SETUP_DOES = (
    "Writes the recommended settings that it lacks, and tries its gates, in a sandbox too. If it"
    " has none, an agent proposes some, and you are asked before they are committed."
)
_NUMBERS = {
    "timeout_secs": "The timeout is a number of seconds.",
    "repairs": "Repairs is a whole number, and 0 for none.",
    "notice_repeats": "Repeats is a whole number, and 0 for never.",
    "parallel": "Parallel is a whole number, 1 or more.",
}


class _AddForm(Form):
    """It shows the remote that it would choose, for whichever path has been typed."""

    def __init__(self, app_state: AppState, fields: list[Field], submit: Submit) -> None:
        intro = styled((WHAT_SETUP_DOES, MUTED))
        super().__init__("Add a project", fields, submit, app_state.drafts["add project"], intro)
        self._store = app_state.store

    @on(Input.Changed)
    def _follow_path(self, event: Input.Changed) -> None:
        if event.input is self._widgets["path"]:
            detect: Callable[[], Awaitable[None]] = partial(self._detect, event.value)
            self.run_worker(detect, group="remote", exclusive=True)

    async def _detect(self, path: str) -> None:
        try:
            remote = await registry.remote_of(self._store, Path(path)) if path.strip() else None
        except (FoundryError, OSError, ValueError):  # Half typed.
            remote = None
        if isinstance(line := self._widgets["remote"], Input):
            line.placeholder = f"{clean(remote)} ({_DETECTED})" if remote else _DETECTED


def add_form(app_state: AppState, planned: Callable[[Plan], object]) -> Form:
    async def submit(entered: Draft) -> None:
        # Only what was touched, so that a project that is registered already keeps the rest.
        given = {
            name: value
            for name, value in entered.items()
            if value.strip() and value != _UNTOUCHED.get(name)
        }
        planned(await setup.plan(app_state.store, _fields(given)))

    fields = [
        Field("path", "Path", _suggested_folder(), "the repository's folder", folder=True),
        Field("name", "Name", hint=_DETECTED),
        Field("branch", "Trunk", hint=_DETECTED),
        *_policy(None),
        *pool_fields(app_state.store, _HERE),
        Field("remote", "Remote", hint=_DETECTED),
    ]
    return _AddForm(app_state, fields, submit)


def scan_form(app_state: AppState, report: Callable[[ReportDialog], object]) -> Form:
    async def submit(entered: Draft) -> None:
        if not (folder := entered.pop("folder").strip()):
            raise InvalidInput("Say which folder to scan.")
        given = {name: value for name, value in entered.items() if value.strip()}
        found = await registry.scan(app_state.store, Path(folder), _fields(given))
        if not (found.added or found.passed_over):
            raise NotFound(f"There is no Git repository in {folder}, or up to three levels below.")
        report(_report(found))

    intro = styled(("Registers each repository it finds. No work starts until you ask.", MUTED))
    fields = [Field("folder", "Folder", _suggested_folder(), folder=True), *_policy(None)]
    return Form("Scan a folder", fields, submit, app_state.drafts["scan"], intro)


def edit_form(store: Store, project: Project) -> Form:
    fields = [
        Field("path", "Path", tilde(project.path), folder=True),
        Field("branch", "Trunk", project.branch),
        *_policy(project),
        Field("setup_command", "Setup", project.setup_command or "", "run in each new worktree"),
        Field("copy_globs", "Copy", ", ".join(project.copy_globs), "ignored files, like .env"),
        Field("repairs", "Repairs", str(project.repairs or 0), "times work goes back to its agent"),
        Field("parallel", "Parallel", str(project.parallel or 1), "items at work at once"),
        *pool_fields(store, _HERE, project.pool),
        Field("warm", "Warm", ", ".join(project.warm), "folders to reuse, like node_modules"),
        _switch("gate_sandbox", "Sandbox", project.confines_gates),
        Field(
            "gate_read", "  Read", ", ".join(map(tilde, project.gate_read)), "more paths for gates"
        ),
        Field("gate_write", "  Write", ", ".join(map(tilde, project.gate_write)), "more paths"),
        Field("gate_env", "  Pass", ", ".join(project.gate_env), "names of variables"),
        _switch("gate_network", "  Network", project.gate_network),
        Field(
            "gate_image", "  Image", project.gate_image or "", "a container, instead of this host"
        ),
        Field("timeout_secs", "Timeout", str(project.timeout), "seconds for an agent run"),
        Field("remote", "Remote", project.remote or "", DEFAULT_REMOTE),
        Field("notes", "Notes", project.notes or ""),
        _switch("questions", "May ask", bool(project.questions)),
        _switch("supervisor", "Supervise", project.is_supervised),
        Field("notice_repeats", "Repeats", str(project.notice_repeats or 0), _REPEATS),
        _switch("iterate", "Iterate", project.actions.iterate),
        _switch("maintain", "Maintain", project.actions.maintain),
    ]
    if offered := ", ".join(registry.mcp_servers(store) or project.mcp_servers):
        fields.append(Field("mcp_servers", "MCP", ", ".join(project.mcp_servers), offered))
    return _editing(store, project, f"Edit {project.name}", fields)


def _editing(
    store: Store, project: Project, title: str, fields: list[Field], intro: Content | None = None
) -> Form:
    async def submit(entered: Draft) -> str:
        # Only what was touched, so that the rest stays as the file has it.
        changed = {name: value for name, value in entered.items() if value != at_first[name]}
        await registry.edit_project(store, project.name, _fields(changed))
        return f"Saved {project.name}."

    form = Form(title, fields, submit, intro=intro)
    at_first = form.entered()
    return form


def forge_form(store: Store, project: Project) -> Form:
    kinds = {"": "not set", **{kind.value: kind.label for kind in ForgeKind}}
    fields = [
        Field("forge", "Forge", project.forge or "", choices=kinds),
        Field("forge_url", "Address", project.forge_url or "", "the remote's"),
        Field("repo", "Repo", project.repo, "OWNER/NAME"),
        Field("forge_token_env", "Token in", project.forge_token_env or "", _USUAL_TOKENS),
        Field("watch_label", "Label", project.watch_label or "", "issues with it become tasks"),
        _switch("review_pull_requests", "Review", project.review_pull_requests),
        Field("auto_merge", "Merge", project.auto_merge or "off", choices=_MERGES),
    ]
    said = "With Review, each new pull request by someone with write access is gated and reviewed."
    return _editing(store, project, f"The forge of {project.name}", fields, styled((said, MUTED)))


def skip_form(store: Store, project: Project) -> Form:
    async def submit(entered: Draft) -> str:
        reason = entered["reason"].strip() or "skipped"
        await registry.edit_project(store, project.name, ProjectFields(skip=reason))
        return f"Skipping {project.name}."

    intro = styled(("Work that runs across all projects will pass this one over.", MUTED))
    return Form(f"Skip {project.name}", [Field("reason", "Reason")], submit, intro=intro)


def _policy(project: Project | None) -> list[Field]:
    return [
        Field("agent", "Agent", project.agent if project else "", "the default, or a provider"),
        Field("landing", "Land", project.landing if project else "", choices=_LANDINGS),
        _switch("push", "Push", bool(project and project.actions.push)),
    ]


def _switch(action: str, label: str, on: bool) -> Field:
    return Field(action, label, "yes" if on else "no", choices=YES_OR_NO)


def _fields(entered: Draft) -> ProjectFields:
    said: dict[str, object] = {name: value.strip() for name, value in entered.items()}
    if said.get("path") == "":
        raise InvalidInput("A project needs a path.")
    lists = {"copy_globs", "warm", "gate_read", "gate_write", "gate_env", "mcp_servers"}
    for name in lists & entered.keys():
        said[name] = [glob.strip() for glob in entered[name].split(",")]
    for name, complaint in _NUMBERS.items():
        if name in said and not re.fullmatch("[0-9]{1,9}", str(said[name])):
            raise InvalidInput(complaint)
    return ProjectFields.model_validate(said)


def _suggested_folder() -> str:
    try:
        return tilde(Path.cwd())
    except OSError:  # It has been deleted.
        return "~"


def tilde(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def _report(scan: Scan) -> ReportDialog:
    said: list[Paragraph] = [
        say(project.name, (f"  {tilde(project.path)}", MUTED), lead=tick(True) + " ")
        for project in scan.added
    ]
    said += [
        say(tilde(path), (f"  {reason}", MUTED), lead=Content("– "))
        for path, reason in scan.passed_over.items()
    ]
    promises = dict.fromkeys(line for each in scan.added for line in registry.unattended(each))
    return ReportDialog(
        f"Added {counted(len(scan.added), 'project')}", [*said, GAP, *map(say, promises)]
    )
