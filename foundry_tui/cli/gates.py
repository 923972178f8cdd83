import sys
from pathlib import Path

import click

from engine.control import Store
from engine.control.activity import feed
from engine.control.projects import gates as controls
from engine.control.projects import registry
from engine.control.projects.gates import GateProposalCompleted, ValidationCompleted
from engine.control.projects.registry import ProjectFields
from engine.control.work import queue
from foundry_tui.cli.base import EXIT_ERROR, Command, confirm, json_flag, no_wait_flag, with_store
from foundry_tui.cli.item_view import echo_gates
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_json, echo_table, mark, warn
from foundry_tui.cli.progress import leave_running, watch_root
from stores.errors import FoundryError
from stores.record import Json
from stores.settings.gates import GATES_FILE, Gate
from stores.settings.registry import Project
from stores.work.items import WorkItem


@click.command(cls=Command)
@click.argument("project", required=False)
@click.option(
    "--dir", "folder", type=Path, metavar="PATH", help="Instead of a project; . by default."
)
@click.option("--init", is_flag=True, help=f"Propose gates, prove them, and write {GATES_FILE}.")
@click.option(
    "--yes", "-y", is_flag=True, help="With --init: commit the file and keep the setup command."
)
@click.option("--force", is_flag=True, help="With --init: replace an existing file.")
@json_flag
@with_store
async def gates(
    store: Store,
    project: str | None,
    folder: Path | None,
    init: bool,
    yes: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Show the checks that a change must pass, or set them up."""
    if project and folder:
        raise click.UsageError("Give a project or --dir, not both.")
    where = registry.get_project(store, project) if project else folder or Path()
    if init:
        target = where if isinstance(where, Project) else await controls.locate(store, where)
        await _init(store, target, yes, force, as_json)
        return
    listing = await controls.list_gates(store, where)
    if listing.caveat:
        warn(listing.caveat)
    if as_json:
        echo_json({"gates": [gate.to_output() for gate in listing.gates]})
    elif listing.gates:
        _echo_definitions(listing.gates)
    else:
        echo(f"No gates. `foundry gates --init {project or '--dir .'}` proposes some.")


async def _init(store: Store, project: Project, yes: bool, force: bool, as_json: bool) -> None:
    item = await controls.propose(store, project, overwrite=force)
    if not await watch_root(store, item.root_event_id, err=as_json):
        return
    event = await feed.result_of(store, item.root_event_id, GateProposalCompleted.EVENT)
    if event is None:
        raise FoundryError((await queue.detail(store, item.id)).item.reason)
    proposal = GateProposalCompleted.model_validate(event.payload)
    echo(
        "\n", bold(f"Proposed by {proposal.proposed_by}, and run in a fresh worktree:"), err=as_json
    )
    written = zip(proposal.results, proposal.gates, strict=True)
    echo_gates([result.but(required=gate.required) for result, gate in written], err=as_json)
    if not all(result.passed for result in proposal.results):
        warn("a gate that fails on trunk is written as not required. Mend it, then require it.")
    echo(f"\nWrote {controls.write_gates(project, proposal.gates)}", err=as_json)
    if as_json:
        echo_json(proposal.to_output())
    else:
        _echo_definitions(proposal.gates)
    setup = proposal.setup_command
    if setup and setup != project.setup_command and project in registry.list_projects(store):
        if _agrees(yes, f"Run `{setup}` in each new worktree?"):
            await registry.edit_project(store, project.name, ProjectFields(setup_command=setup))
            echo(f"Saved the setup command: {setup}", err=as_json)
        else:
            warn(f"these gates need `{setup}`. Set it with `registry edit --setup-command`.")
    if _agrees(yes, f"Commit {GATES_FILE} to {project.branch}?"):
        await controls.commit_gates(store, project)
        echo(f"Committed it to {project.branch}.", err=as_json)
    else:
        echo(f"Tasks will use it once you commit it to {project.branch}.", err=as_json)


def _agrees(yes: bool, question: str) -> bool:
    return yes or (sys.stdin.isatty() and confirm(question, default=True))


def _echo_definitions(defined: tuple[Gate, ...]) -> None:
    rows: list[list[Cell]] = [
        [
            bold(gate.name),
            "required" if gate.required else "advisory",
            gate.command,
            dim(f"fix: {gate.fix_command}" if gate.fix_command else ""),
            dim(f"timeout {gate.timeout} s" if gate.timeout else ""),
            dim("exclusive" if gate.exclusive else ""),
            dim(f"runs on {gate.run_on}" if gate.run_on else ""),
        ]
        for gate in defined
    ]
    echo_table(rows, indent="  ")


@click.command(cls=Command)
@click.argument("names", metavar="[PROJECT]...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="Every project that is not skipped.")
@no_wait_flag
@json_flag
@with_store
async def validate(
    store: Store, names: tuple[str, ...], every: bool, no_wait: bool, as_json: bool
) -> int:
    """Run a project's gates on its trunk, changing nothing. Exits 1 if a required gate fails."""
    if bool(names) == every:
        raise click.UsageError("Name one or more projects, or give --all.")
    chosen = [registry.get_project(store, name) for name in names]
    chosen = chosen or [project for project in registry.list_projects(store) if not project.skip]
    reports = []
    for project in chosen:
        echo(bold(project.name), err=as_json)
        try:
            item = await controls.validate(store, project.name)
            await leave_running(store)
            waited = not no_wait and await watch_root(
                store, item.root_event_id, err=as_json, quiet=True
            )
            report = await _validation_report(store, item, as_json) if waited else {}
            reports.append({"project": project.name, "item_id": item.id, **report})
        except FoundryError as error:
            if len(chosen) == 1:
                raise
            echo("  ", mark(False), f" {error}", err=as_json)
            reports.append({"project": project.name, "success": False, "error": str(error)})
    if as_json:
        echo_json(reports)
    return EXIT_ERROR if any(report.get("success") is False for report in reports) else 0


async def _validation_report(store: Store, item: WorkItem, err: bool) -> Json:
    event = await feed.result_of(store, item.root_event_id, ValidationCompleted.EVENT)
    if event is None:
        raise FoundryError((await queue.detail(store, item.id)).item.reason)
    done = ValidationCompleted.model_validate(event.payload)
    echo_gates(done.results, err=err)
    if not done.results:
        echo(f"  No gates. `foundry gates --init {item.project}` proposes some.", err=err)
    elif not any(result.required for result in done.results):
        warn(f"no gate of {item.project} is required, so its tasks will wait for you to land them.")
    return done.to_output()
