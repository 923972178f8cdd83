import sys
from pathlib import Path

import click

from engine.control import Store
from engine.control.host.engines import engine_status
from engine.control.projects import setup as controls
from engine.control.projects.gates import GateProposalCompleted
from engine.control.projects.registry import ProjectFields
from engine.control.projects.setup import Check, Offer
from foundry_tui.cli.base import (
    EXIT_ERROR,
    Command,
    confirm,
    json_flag,
    may_start_engine,
    with_store,
)
from foundry_tui.cli.host import CHECK_MARKS
from foundry_tui.cli.output import Styled, bold, dim, echo, echo_json, indented, mark
from foundry_tui.cli.progress import watch_root
from foundry_tui.wording import milliseconds
from stores.text import keep_end
from stores.work.items import WorkItem

_SUBJECT_WIDTH = 14


@click.command(cls=Command)
@click.argument("path", type=Path, default=".")
@click.option("--agent", metavar="PROVIDER", help="The provider that does its work.")
@click.option("--name", "called", metavar="NAME", help="The folder's name, if not given.")
@click.option("--yes", "-y", is_flag=True, help="Agree to all that it recommends.")
@click.option(
    "--no-scheduled-spend",
    "decline",
    is_flag=True,
    help="Turn off the scheduled digests, which pay for an agent's summary.",
)
@json_flag
@with_store
async def setup(
    store: Store,
    path: Path,
    agent: str | None,
    called: str | None,
    yes: bool,
    decline: bool,
    as_json: bool,
) -> int:
    """Make a repository ready for tasks. Exits 1 if it is not ready.

    Registers the repository that holds PATH, checks git and the agent, finds gates, tries them in
    a fresh worktree and commits them. It keeps what you have chosen, and is safe to repeat.
    """
    plan = await controls.plan(store, ProjectFields(path=path, agent=agent, name=called))
    prompts = _Prompts(store, yes, err=as_json)
    report = await controls.set_up(store, plan, prompts, decline_scheduled_spend=decline)
    if prompts.unanswered and not report.ready:
        report = report.but(next_command=f"{report.next_command} --yes")
    if report.registered:
        echo("\n", bold("With nobody watching:"), err=as_json)
        for line in report.unattended:
            echo(f"  {line}", err=as_json)
    name = report.project.name
    if report.ready:
        echo("\n", Styled(f"{name} is ready.", "green", bold=True), " Next:", err=as_json)
    else:
        then = "To agree, run:" if prompts.unanswered else "Mend what is marked ✗, then run:"
        echo("\n", Styled(f"{name} is not ready.", "red", bold=True), f" {then}", err=as_json)
    echo(f"  {report.next_command}", err=as_json)
    if as_json:
        echo_json(report.to_output())
    return 0 if report.ready else EXIT_ERROR


class _Prompts:
    def __init__(self, store: Store, yes: bool, *, err: bool) -> None:
        self._store, self._yes, self._err = store, yes, err
        self.unanswered = False

    @property
    def has_engine(self) -> bool:
        return may_start_engine() or engine_status(self._store) is not None

    def tell(self, check: Check) -> None:
        subject = bold(f" {check.subject:<{_SUBJECT_WIDTH}} ")
        echo(CHECK_MARKS[check.status], subject, check.detail, err=self._err)
        if check.fix:
            echo(dim(f"     → {check.fix}"), err=self._err)

    def show_gates(self, trial: GateProposalCompleted) -> None:
        echo(dim(f"  Gates named by {trial.proposed_by}:"), err=self._err)
        for result in trial.results:
            name, took = f" {result.name:<{_SUBJECT_WIDTH - 2}} ", milliseconds(result.duration_ms)
            echo("  ", mark(result.passed), name, result.command, dim(f"  {took}"), err=self._err)
            if not result.passed:
                echo(dim(indented(keep_end(result.output, 600), 6)), err=self._err)
                for log in result.logs:
                    echo(dim(f"      {log}"), err=self._err)

    async def agrees(self, offer: Offer) -> bool:
        if self._yes:
            return offer.recommended
        if sys.stdin.isatty():
            for term in offer.terms:
                echo(dim(f"  {term}"), err=True)
            return confirm(f"? {offer.question}", default=offer.recommended)
        self.unanswered = True
        echo(f"? {offer.question}", dim(" No: there is no terminal, and no --yes."), err=self._err)
        return False

    async def wait_for(self, item: WorkItem, where: str) -> None:
        echo(dim(f"  Trying gates {where}, as {item.id}…"), err=self._err)
        await watch_root(self._store, item.root_event_id, err=self._err, quiet=True)
