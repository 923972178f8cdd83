import click

from engine.control import Store
from foundry_tui.agent_tools import skill
from foundry_tui.cli.base import Command, json_flag, may_start_engine, with_store
from foundry_tui.cli.output import echo, echo_json

_SAID = {
    "installed": "Installed the skill at",
    "updated": "Updated the skill at",
    "unchanged": "The skill is up to date at",
    "removed": "Removed the skill from",
    "absent": "There is no skill at",
}


@click.command(cls=Command)
@click.option("--read-only", is_flag=True, help="Offer no tool that submits or answers.")
@with_store
async def mcp(store: Store, read_only: bool) -> None:
    """Serve Foundry to another agent, over MCP on stdio.

    For example: claude mcp add foundry -- foundry mcp
    """
    from foundry_tui.agent_tools.server import build_server  # Slow, and `--help` gets here.

    server = build_server(store, read_only=read_only, may_start_engine=may_start_engine())
    await server.run_stdio_async()


@click.command(cls=Command)
@click.option("--local", is_flag=True, help="In .claude/skills/foundry/, below this folder.")
@click.option("--global", "for_user", is_flag=True, help="In ~/.claude/skills/. The default.")
@click.option("--force", is_flag=True, help="Even over a newer skill, or one of your own.")
@click.option("--remove", is_flag=True, help="Take it out again.")
@json_flag
def init(local: bool, for_user: bool, force: bool, remove: bool, as_json: bool) -> None:
    """Install the skill that teaches an agent this command."""
    if local and for_user:
        raise click.UsageError("Give --local or --global, not both.")
    done = (skill.remove if remove else skill.install)(skill.place(local), force)
    if as_json:
        echo_json({"scope": "local" if local else "global", **done.to_output()})
    else:
        echo(f"{_SAID[done.action]} {done.path}")
