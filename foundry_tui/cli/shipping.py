import click

from engine.control import Store
from engine.control.upkeep import shipping
from engine.control.upkeep.shipping import Bump
from foundry_tui.cli.base import (
    Command,
    agent_option,
    json_flag,
    no_wait_flag,
    one_of,
    throttle_option,
    with_store,
)
from foundry_tui.cli.progress import wait_and_report
from stores.events import Throttle


@click.command(cls=Command)
@click.argument("project")
@click.option("--bump", type=one_of(Bump), help="Without it, the agent chooses the version.")
@agent_option
@throttle_option
@no_wait_flag
@json_flag
@with_store
async def release(
    store: Store,
    project: str,
    bump: str | None,
    agent: str | None,
    throttle: Throttle,
    no_wait: bool,
    as_json: bool,
) -> int:
    """Release a project. It is prepared by its AGENTS.md, landed, tagged, watched and installed.

    The project needs the release action. Exits 3 unless every part succeeded.
    """
    size = Bump(bump) if bump else None
    item = await shipping.release(store, project, size, agent=agent, throttle=throttle)
    return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)


@click.command(cls=Command)
@click.argument("project")
@agent_option
@throttle_option
@no_wait_flag
@json_flag
@with_store
async def pipeline(
    store: Store, project: str, agent: str | None, throttle: Throttle, no_wait: bool, as_json: bool
) -> int:
    """Check trunk's CI runs. An agent fixes a failure.

    Exits 0 if they pass or a fix landed, and otherwise 3.
    """
    item = await shipping.check_pipeline(store, project, agent=agent, throttle=throttle)
    return await wait_and_report(store, [item], no_wait=no_wait, as_json=as_json)
