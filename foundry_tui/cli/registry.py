from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from engine.control import Store
from engine.control.projects import registry as projects
from engine.control.projects.health import health_of
from engine.control.projects.registry import ProjectFields, trust_repository
from foundry_tui.cli.base import Group, json_flag, one_of, with_store
from foundry_tui.cli.output import Cell, bold, dim, echo, echo_fields, echo_json, echo_table, warn
from stores.settings.registry import LandingMode, Project, SkillCommand, Stack, UpdatePolicy

F = TypeVar("F", bound=Callable[..., Any])

_ACTIONS = {
    "push": "Push landings and preserved branches to the remote.",
    "iterate": "Recorded for scheduled iteration.",
    "maintain": "Recorded for scheduled maintenance.",
    "audit": "Recorded for audits.",
    "release": "Allow releases, asked for or automatic.",
}
_ALLOWANCES = {
    "read": ("PATH", "Something more that they may read."),
    "write": ("PATH", "Something more that they may write."),
    "env": ("NAME", "A variable of yours that they get."),
}
_REPEATABLE = ("copy_globs", "warm", "mcp_servers", *(f"gate_{name}" for name in _ALLOWANCES))


def _either_way(flag: str, text: str) -> Callable[[F], F]:
    """Alone it means true."""
    return click.option(
        flag, type=bool, is_flag=False, flag_value=True, metavar="[true|false]", help=text
    )


def _entry_options(*, switches: bool) -> Callable[[F], F]:
    """`add` takes an action as a bare switch, and `edit` as true or false."""
    action: dict[str, Any] = {"is_flag": True, "default": None} if switches else {"type": bool}
    options = [
        click.option("--path", type=Path, metavar="DIR", help="The checkout."),
        click.option("--branch", help="Its trunk."),
        click.option(
            "--remote", metavar="NAME", help="The remote that trunk follows; origin if unset."
        ),
        click.option("--agent", help="Its default provider, or else a Claude agent file."),
        click.option(
            "--landing",
            type=one_of(LandingMode),
            help="ask: you land each change. pr: by pull request.",
        ),
        click.option(
            "--auto-merge",
            type=click.Choice(["merge", "squash", "rebase", "off"], case_sensitive=False),
            help="How the forge is to merge a pull request that is green; off if unset.",
        ),
        *(click.option(f"--{name}", help=text, **action) for name, text in _ACTIONS.items()),
        click.option(
            "--repairs",
            type=click.IntRange(min=0),
            metavar="N",
            help="Times that a change goes back to its agent before it needs you; 0 if unset.",
        ),
        click.option(
            "--parallel",
            type=click.IntRange(min=1),
            metavar="N",
            help="Items that may work in it at once; 1 if unset.",
        ),
        click.option("--run-on", metavar="POOL", help="A pool in hosts.json; this host if unset."),
        click.option("--questions", help="Invite its agents to ask you as they work.", **action),
        click.option("--supervisor", help="Have a second agent watch its agents work.", **action),
        click.option(
            "--notice-repeats",
            type=click.IntRange(min=0),
            metavar="N",
            help="Tell an agent when a command has failed alike N times; never if unset.",
        ),
        click.option(
            "--mcp-server",
            "mcp_servers",
            metavar="NAME",
            multiple=True,
            help="One in agents.json, for agents that edit. Repeatable.",
        ),
        click.option("--setup-command", metavar="COMMAND", help="Run in each new worktree."),
        click.option(
            "--copy",
            "copy_globs",
            metavar="GLOB",
            multiple=True,
            help="Untracked files for each new worktree. Repeatable.",
        ),
        click.option(
            "--warm",
            metavar="GLOB",
            multiple=True,
            help="Ignored folders that a later worktree may reuse. Repeatable.",
        ),
        _either_way("--gate-sandbox", "Confine gates, setup, hooks and workflow tools."),
        click.option("--gate-image", metavar="IMAGE", help="Confine them in this container image."),
        *(
            click.option(f"--gate-{name}", metavar=value, multiple=True, help=f"{text} Repeatable.")
            for name, (value, text) in _ALLOWANCES.items()
        ),
        _either_way("--gate-network", "Let confined gates use the network, as setup does."),
        click.option(
            "--timeout-secs",
            type=click.IntRange(min=1),
            metavar="N",
            help="For one agent run; 3600 if unset.",
        ),
        click.option("--stack", type=one_of(Stack), metavar="STACK"),
        click.option("--repo", metavar="OWNER/NAME"),
        click.option("--forge", metavar="github|gitea|gitlab", help="GitHub if unset."),
        click.option("--forge-url", metavar="URL", help="Its address; the remote's if not given."),
        click.option("--forge-token-env", metavar="NAME", help="The variable with its token."),
        click.option("--watch-label", metavar="LABEL", help="Issues with it become tasks."),
        _either_way("--review-pull-requests", "Review each new one by someone who may write."),
        click.option("--notes"),
        click.option("--update-policy", type=one_of(UpdatePolicy)),
        click.option("--all-manifests", help="Update and fix all that `deps` reads.", **action),
        click.option("--install-command", metavar="COMMAND"),
        click.option("--install-brew", metavar="FORMULA"),
        click.option("--installs-skill", metavar="true|false|COMMAND"),
    ]

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _fields(options: dict[str, Any]) -> ProjectFields:
    return ProjectFields(**options | {name: options[name] or None for name in _REPEATABLE})


@click.group(cls=Group)
def registry() -> None:
    """Register the repositories that Foundry works on."""


@registry.command()
@click.option("--scan", type=Path, metavar="DIR", help="Register every repository below a folder.")
@click.option("--name", help="The folder's name, if not given.")
@_entry_options(switches=True)
@json_flag
@with_store
async def add(store: Store, /, scan: Path | None, as_json: bool, **options: Any) -> None:
    """Register a repository. Only its path is needed."""
    fields = _fields(options)
    if (scan is None) == (fields.path is None):
        raise click.UsageError("Give either --path DIR or --scan DIR.")
    if scan and (fields.name or fields.repo):
        raise click.UsageError("--name and --repo describe one repository, so not with --scan.")
    found = await projects.scan(store, scan, fields) if scan else None
    added = found.added if found else [await projects.add_project(store, fields)]
    for path, why in found.passed_over.items() if found else ():
        warn(f"passed over {path}: {why}")
    if as_json:
        echo_json([project.to_output() for project in added] if scan else added[0].to_output())
        return
    for project in added:
        echo(
            "Registered ",
            bold(project.name),
            f": {project.path} ({project.stack}, trunk {project.branch})",
        )
        await _echo_unattended(store, project)
    if not added:
        echo(f"No new repository was found below {scan}.")


@registry.command()
@click.argument("project")
@_entry_options(switches=False)
@click.option("--skip", metavar="REASON", help='Leave it out of scheduled work. "" clears it.')
@click.option("--clear-install", is_flag=True)
@json_flag
@with_store
async def edit(store: Store, /, project: str, as_json: bool, **options: Any) -> None:
    """Change a project's entry. An empty value clears a field."""
    edited = await projects.edit_project(store, project, _fields(options))
    if as_json:
        echo_json(edited.to_output())
    else:
        echo("Updated ", bold(edited.name))
        await _echo_unattended(store, edited)


@registry.command("list")
@json_flag
@with_store
async def list_(store: Store, as_json: bool) -> None:
    """List the projects."""
    found = projects.list_projects(store)
    if as_json:
        echo_json([project.to_output() for project in found])
    elif not found:
        echo("No projects yet. Run `foundry setup` in a repository.")
    else:
        heading: list[Cell] = [*map(bold, ("Name", "Stack", "Skip", "Actions", "Skill"))]
        rows = [
            [p.name, p.stack, p.skip or "no", ", ".join(p.actions.enabled) or "none", _skill(p)]
            for p in found
        ]
        echo_table([heading, *rows])


@registry.command()
@click.argument("name")
@json_flag
@with_store
async def show(store: Store, name: str, as_json: bool) -> None:
    """Show a project's entry."""
    project = projects.get_project(store, name)
    if as_json:
        echo_json(project.to_output())
        return
    install = project.install
    echo_fields(
        [
            ("Name", project.name),
            ("Path", project.path),
            ("Stack", project.stack),
            ("Agent", project.agent or "(the default provider)"),
            ("Repo", project.repo or None),
            ("Forge", project.forge),
            ("Forge address", project.forge_url),
            ("Forge token", project.forge_token_env and f"in {project.forge_token_env}"),
            ("Watched label", project.watch_label),
            ("Reviews", "each new pull request" if project.review_pull_requests else None),
            ("Branch", project.branch),
            ("Remote", project.remote),
            ("Skip", project.skip),
            ("Actions", ", ".join(project.actions.enabled) or "none"),
            ("Landing", project.landing),
            ("Auto-merge", project.auto_merge),
            ("Repairs", project.repairs),
            ("Parallel", project.parallel),
            ("Runs on", project.run_on),
            ("Questions", "invited" if project.questions else None),
            ("Supervisor", "yes" if project.is_supervised else None),
            ("Notice repeats", project.notice_repeats),
            ("MCP servers", ", ".join(project.mcp_servers) or None),
            ("Setup command", project.setup_command),
            ("Copy", ", ".join(project.copy_globs) or None),
            ("Warm", ", ".join(project.warm) or None),
            ("Gate sandbox", "yes" if project.confines_gates else "no"),
            ("Gate image", project.gate_image),
            ("Gates read", ", ".join(map(str, project.gate_read)) or None),
            ("Gates write", ", ".join(map(str, project.gate_write)) or None),
            ("Gate variables", ", ".join(project.gate_env) or None),
            ("Gate network", "yes" if project.gate_network else None),
            ("Timeout", f"{project.timeout} s"),
            ("Update policy", project.update_policy),
            ("All manifests", "yes" if project.all_manifests else None),
            ("Install", install and (install.command or f"brew {install.brew}")),
            ("Skill", _skill(project) or None),
            ("Notes", project.notes),
        ]
    )


@registry.command()
@click.argument("name")
@with_store
async def remove(store: Store, name: str) -> None:
    """Forget a project. Its repository and its history stay."""
    await projects.remove_project(store, name)
    echo(f"Removed {name} from the registry.")


@registry.command()
@click.argument("name")
@with_store
async def trust(store: Store, name: str) -> None:
    """Allow the hooks and git settings that changed while an agent ran."""
    allowed = await trust_repository(store, name)
    for change in allowed:
        echo(f"Allowed: {change}")
    echo(f"Work in {name} can start." if allowed else f"Nothing in {name} was waiting for that.")


@registry.command()
@with_store
async def init(store: Store) -> None:
    """Create an empty registry file, if there is none."""
    created = await projects.init_registry(store)
    echo(f"Created {store.registry.path}" if created else f"{store.registry.path} exists already.")


async def _echo_unattended(store: Store, project: Project) -> None:
    for line in projects.unattended(project):
        echo(dim(f"  {line}"))
    concerns = (await health_of(store, project)).concerns
    for concern in filter(None, [*concerns, await projects.forge_warning(store, project)]):
        warn(" ".join(filter(None, [f"{concern.detail.rstrip('.')}.", concern.fix])))


def _skill(project: Project) -> str:
    if isinstance(project.installs_skill, SkillCommand):
        return "cmd"
    return {True: "auto", False: "off", None: ""}[project.installs_skill]
