import json
from functools import partial
from pathlib import Path

import click

from engine.control import Store
from engine.control.initiatives import controls, definitions, gate_host, views
from engine.control.initiatives.controls import OwnerRuling
from engine.control.work import queue
from foundry_tui.cli.base import (
    EXIT_NOT_LANDED,
    Group,
    json_flag,
    no_wait_flag,
    origin_option,
    read_stdin,
    with_store,
)
from foundry_tui.cli.campaign import cycles_option, name_argument, reason_option
from foundry_tui.cli.initiative_view import echo_initiative, echo_list, echo_status
from foundry_tui.cli.output import echo, echo_json
from foundry_tui.cli.progress import leave_running, wait_and_report, watch_root
from stores.work.items import State, WorkItem

member_option = click.option("--member", required=True, metavar="NAME")
members_option = partial(click.option, "--member", "members", multiple=True, metavar="NAME")


@click.group(cls=Group)
def initiative() -> None:
    """Steer campaigns in several repositories towards one outcome."""


async def _show_status(store: Store, name: str, as_json: bool, done: str = "") -> None:
    await leave_running(store)
    found = await views.overview(store, name)
    echo_json(found.to_output()) if as_json else echo_status(found, done)


async def _watch(store: Store, item: WorkItem, no_wait: bool, as_json: bool) -> int:
    echo(f"Event emitted: {item.root_event_id}", err=as_json)
    if no_wait or not await watch_root(store, item.root_event_id, err=as_json):
        return 0
    landed = (await queue.detail(store, item.id)).item.state is State.LANDED
    return 0 if landed else EXIT_NOT_LANDED


@initiative.command()
@click.argument("file", type=Path)
@json_flag
@with_store
async def add(store: Store, file: Path, as_json: bool) -> None:
    """Check a definition and stage it. Add its member campaigns first."""
    added = await definitions.add(store, definitions.read_definition(file), file)
    await _show_status(store, added.name, as_json)


@initiative.command()
@click.option("--from", "ref", required=True, metavar="REF", help="et:goal:ID or et:journey:ID.")
@click.option("--projects", required=True, metavar="A,B", help="Where the work may happen.")
@click.option("--authorized-by", metavar="WHO", help="If not given, you.")
@click.option("--integration-gates", type=Path, metavar="FILE", help="A JSON list of gates.")
@json_flag
@with_store
async def derive(
    store: Store,
    ref: str,
    projects: str,
    authorized_by: str | None,
    integration_gates: Path | None,
    as_json: bool,
) -> None:
    """Stage one from the tracker of the repository that you are in."""
    gates = definitions.read_gates(integration_gates) if integration_gates else ()
    names = [name.strip() for name in projects.split(",") if name.strip()]
    derived = await definitions.derive(store, Path.cwd(), ref, names, authorized_by, gates)
    await _show_status(store, derived.name, as_json)


@initiative.command("list")
@json_flag
@with_store
async def list_(store: Store, as_json: bool) -> None:
    """List the initiatives."""
    found = await views.overviews(store)
    echo_json([each.to_output() for each in found]) if as_json else echo_list(found)


@initiative.command()
@name_argument
@json_flag
@with_store
async def show(store: Store, name: str, as_json: bool) -> None:
    """Show its members, questions, evidence and latest steering."""
    found = await views.overview(store, name)
    echo_json(found.to_output()) if as_json else echo_initiative(found)


@initiative.command()
@name_argument
@click.option("--member", metavar="NAME", help="Pin the step to this member, and lift its holds.")
@origin_option
@no_wait_flag
@json_flag
@with_store
async def advance(
    store: Store, name: str, member: str | None, origin: str | None, no_wait: bool, as_json: bool
) -> int:
    """Assess it now. This waits for that; steering then goes on by itself."""
    requested, code = await controls.advance(store, name, member, origin), 0
    if requested.queued:
        code = await _watch(store, requested.item, no_wait, as_json)
    else:
        echo(f"{requested.item.id} is under way. Your assessment follows it.", err=as_json)
    await _show_status(store, name, as_json)
    return code


@initiative.command()
@name_argument
@click.option(
    "--decision", required=True, metavar="TEXT", help="Your ruling, or a choice's number."
)
@members_option(help="Reach only this member. Repeatable.")
@click.option(
    "--question", "questions", multiple=True, metavar="ID", help="Close only this. Repeatable."
)
@cycles_option
@json_flag
@with_store
async def decide(
    store: Store,
    name: str,
    decision: str,
    members: tuple[str, ...],
    questions: tuple[str, ...],
    add_cycles: int,
    as_json: bool,
) -> None:
    """Record one binding decision for its members. It also answers their questions."""
    decided = await controls.decide(
        store, name, OwnerRuling(decision, members, questions, add_cycles)
    )
    reached = ", ".join(decided.owner_decisions[-1].members) or "the initiative alone"
    await _show_status(store, name, as_json, f"decided for {reached}")


@initiative.command()
@name_argument
@member_option
@reason_option
@click.option("--until", multiple=True, metavar="MEMBER:MILESTONE", help="Repeatable.")
@json_flag
@with_store
async def hold(
    store: Store, name: str, member: str, reason: str, until: tuple[str, ...], as_json: bool
) -> None:
    """Start no more of a member's work. Steering cannot lift this."""
    done = await controls.hold(store, name, member, reason, until)
    await _show_status(store, name, as_json, done)


@initiative.command()
@name_argument
@member_option
@json_flag
@with_store
async def release(store: Store, name: str, member: str, as_json: bool) -> None:
    """Lift a member's holds."""
    await _show_status(store, name, as_json, await controls.release(store, name, member))


@initiative.command()
@name_argument
@member_option
@click.option("--milestone", "called", required=True, metavar="NAME")
@click.option("--evidence", required=True, multiple=True, metavar="TEXT", help="Repeatable.")
@json_flag
@with_store
async def milestone(
    store: Store, name: str, member: str, called: str, evidence: tuple[str, ...], as_json: bool
) -> None:
    """Record that a member has reached something that a hold waits for."""
    done = await controls.milestone(store, name, member, called, evidence)
    await _show_status(store, name, as_json, done)


@initiative.command()
@name_argument
@click.option("--finding", required=True, metavar="ID")
@members_option(required=True, help="Repeatable.")
@json_flag
@with_store
async def relay(
    store: Store, name: str, finding: str, members: tuple[str, ...], as_json: bool
) -> None:
    """Show a finding to more members."""
    await _show_status(store, name, as_json, await controls.relay(store, name, finding, members))


@initiative.command()
@name_argument
@click.option("--question", required=True, metavar="TEXT")
@members_option(help="It waits for the answer. Repeatable.")
@json_flag
@with_store
async def ask(
    store: Store, name: str, question: str, members: tuple[str, ...], as_json: bool
) -> None:
    """Open a shared question."""
    await _show_status(store, name, as_json, await controls.ask(store, name, question, members))


@initiative.command()
@name_argument
@click.argument("project")
@click.argument("objective")
@click.option("--member", metavar="NAME", help="The candidate member that this task carries out.")
@origin_option
@no_wait_flag
@json_flag
@with_store
async def dispatch(
    store: Store,
    name: str,
    project: str,
    objective: str,
    member: str | None,
    origin: str | None,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Run one task, within the shared budget and limits."""
    item = await controls.dispatch(store, name, project, objective, member, origin)
    return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)


@initiative.command()
@name_argument
@reason_option
@no_wait_flag
@json_flag
@with_store
async def complete(store: Store, name: str, reason: str, no_wait: bool, as_json: bool) -> int:
    """Confirm steering's proposal. The evidence is checked again, and the intent closed."""
    code = await _watch(store, await controls.complete(store, name, reason), no_wait, as_json)
    await _show_status(store, name, as_json)
    return code


@initiative.command()
@name_argument
@reason_option
@json_flag
@with_store
async def cancel(store: Store, name: str, reason: str, as_json: bool) -> None:
    """Abandon it and its members. Cycles that are running finish."""
    await controls.cancel(store, name, reason)
    await _show_status(store, name, as_json)


@initiative.group(cls=Group)
def brief() -> None:
    """The document that binds every member."""


@brief.command("set")
@name_argument
@click.argument("file", type=Path)
@with_store
async def set_brief(store: Store, name: str, file: Path) -> None:
    """Copy a file in as the brief."""
    kept = await definitions.set_brief(store, name, file)
    await leave_running(store)
    echo(f"Kept the brief at {kept.path} (SHA-256 {kept.hash}).")


@brief.command("show")
@name_argument
@json_flag
@with_store
async def show_brief(store: Store, name: str, as_json: bool) -> None:
    """Print the brief, if it is still as it was recorded."""
    kept, text = await definitions.brief_of(store, name)
    echo_json(kept.to_output() | {"content": text}) if as_json else echo(text.rstrip())


@initiative.command(hidden=True)
@with_store
async def integrate(store: Store) -> None:
    """Run a gate for another host, which calls this over SSH."""
    result = await gate_host.integrate(store, read_stdin())
    click.echo("\n" + json.dumps(result.to_json()))
