"""Which gates apply to a commit, running them, and giving their fix commands one chance.

A landing reads its gates from commits, never from the owner's checkout.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engine.change.gate_file import gates_at, trunk_gates
from engine.change.gate_report import with_failures
from engine.change.gate_turns import run_gate
from engine.change.workspace import Workspace
from engine.change.worktree.committing import CommitResult
from engine.change.worktree.saving import stage_changes
from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.gates import Shell, bounded_view, keep_logs
from engine.gateways.processes import ExitReason, Finished
from engine.gateways.processes.runner import passing_processes
from stores.errors import SettingsError
from stores.home import Home
from stores.settings.gates import GATES_FILE, Gate
from stores.text import slug
from stores.work.runs import GateResult

MakeCommit = Callable[[str], Awaitable[CommitResult]]
"""Turns a draft commit into the one to check, and leaves the worktree holding it."""


def with_verifier(space: Workspace, gates: Sequence[Gate]) -> tuple[Gate, ...]:
    """Last, since it may need what the others build."""
    command = space.policy.verifier
    if command is None or any(gate.required and gate.command == command for gate in gates):
        return tuple(gates)
    return (*gates, Gate(name="bucket verifier", command=command, required=True))


def combine(of_trunk: Sequence[Gate], of_change: Sequence[Gate]) -> tuple[Gate, ...]:
    """The change's gates, with trunk's required ones in force whatever it did to them."""
    binding = {gate.command: gate for gate in of_trunk if gate.required}
    combined = [binding.pop(gate.command, gate) for gate in of_change]
    names = {gate.name for gate in combined}
    for gate in binding.values():
        combined.append(gate.but(name=f"{gate.name} (trunk)") if gate.name in names else gate)
    return tuple(combined)


def weakened(of_trunk: Sequence[Gate], of_change: Sequence[Gate]) -> list[str]:
    """The names of trunk's required gates that the change drops, alters or makes optional."""
    kept = {gate.command for gate in of_change if gate.required}
    return [gate.name for gate in of_trunk if gate.required and gate.command not in kept]


@dataclass
class _Trial:
    gate: Gate
    first: Finished
    fix: Finished | None = None
    recheck: Finished | None = None


async def gates_for(
    space: Workspace, trunk: str, commit: str
) -> tuple[tuple[Gate, ...], tuple[GateResult, ...]]:
    """The gates to run and, if the change has broken the gates file, a failed result for that."""
    of_trunk = with_verifier(space, await trunk_gates(space.repository, trunk))
    try:
        return combine(of_trunk, await gates_at(space.repository, commit, "in this change")), ()
    except SettingsError as error:
        broken = GateResult(
            name=GATES_FILE, command="", passed=False, required=True, output=str(error), exit_code=1
        )
        return combine(of_trunk, of_trunk), (broken,)


async def check(
    space: Workspace, gates: Sequence[Gate], commit: str, label: str
) -> tuple[GateResult, ...]:
    """Without fixes. The worktree must hold `commit`."""
    runs = await _run_each(space, gates, commit, label)
    return await _results(space, list(map(_Trial, gates, runs)))


async def check_in_place(
    home: Home,
    folder: Path,
    gates: Sequence[Gate],
    starting: Callable[[Gate], None],
    sandbox: Sandbox | None = None,
) -> tuple[GateResult, ...]:
    """In the owner's own working tree, so without fixes, and with nothing undone afterwards."""
    results = []
    async with passing_processes() as processes:
        shell = Shell(processes, folder, "", sandbox)
        for number, gate in enumerate(gates):
            starting(gate)
            ran = await shell.run(str(number), gate.command, gate.timeout)
            results.append(_result(home, _Trial(gate, ran)))
    return tuple(results)


async def check_and_fix(
    space: Workspace, gates: Sequence[Gate], draft: str, commit_draft: MakeCommit
) -> tuple[CommitResult, tuple[GateResult, ...]]:
    """Any fix changes the tree, so after one every gate runs again."""
    journal = space.step.journal
    committed = await journal.once("seal", CommitResult, partial(commit_draft, draft))
    trials = list(map(_Trial, gates, await _run_each(space, gates, committed.commit, "check")))
    fixed = await _run_fixes(space, trials, committed.commit)
    if any(trial.fix and trial.fix.ok for trial in trials):
        committed = await journal.once("seal-fixes", CommitResult, partial(commit_draft, fixed))
        rechecks = await _run_each(space, gates, committed.commit, "recheck")
        for trial, recheck in zip(trials, rechecks, strict=True):
            trial.recheck = recheck
    return committed, await _results(space, trials)


async def check_and_fix_trunk(
    space: Workspace, gates: Sequence[Gate], commit: str
) -> tuple[CommitResult, tuple[GateResult, ...]]:
    """The commit is checked as it is, so no hook sees it or its fixes."""

    async def as_it_is(draft: str) -> CommitResult:
        await space.restore(draft)
        return CommitResult(commit=draft)

    return await check_and_fix(space, gates, commit, as_it_is)


async def _run_each(
    space: Workspace, gates: Sequence[Gate], commit: str, label: str
) -> list[Finished]:
    async def undo_edits() -> bool:
        """A later gate may need an earlier one's build output, but must not see its edits."""
        await space.worktree.reclaim()
        edited = await space.worktree.head() != commit or await space.worktree.differences("no")
        if edited:
            await space.worktree.detach_at(commit)
            await space.worktree.restore_tracked()
        return bool(edited)

    tree, finished = await space.repository.tree_of(commit), []
    for number, gate in enumerate(gates, start=1):
        key, activity = f"{label}-{number}-{tree[:12]}", f"gates {number}/{len(gates)}: {gate.name}"
        finished.append(await run_gate(space, key, gate, activity))
        await space.step.journal.once(f"after-{label}-{number}", bool, undo_edits)
    return finished


async def _run_fixes(space: Workspace, trials: Sequence[_Trial], commit: str) -> str:
    """What a fix command creates lands, unless the gates left the same thing behind."""

    async def list_leftovers() -> list[str]:
        return [d.path for d in await space.worktree.differences("normal") if d.untracked]

    async def take(fix: Finished, onto: str, leftovers: list[str]) -> str:
        await space.worktree.reclaim(keep_tracking=True)
        if fix.ok:
            found = await space.worktree.differences()
            tree = await stage_changes(space.worktree, space.run, found, onto, leftovers)
            message = await space.repository.message_of(onto)
            if tree != await space.repository.tree_of(onto):
                onto = await space.repository.record_commit(tree, space.run.base, message)
        await space.worktree.restore(onto, keep={*space.never_lands, *leftovers})
        return onto

    journal = space.step.journal
    for number, trial in enumerate(trials, start=1):
        if not trial.first.ok and trial.gate.fix_command:
            leftovers = await journal.once("leftovers", list[str], list_leftovers)
            activity, command = f"fixing {trial.gate.name}", trial.gate.fix_command
            trial.fix = await run_gate(space, f"fix-{number}", trial.gate, activity, command)
            commit = await journal.once(
                f"take-fix-{number}", str, partial(take, trial.fix, commit, leftovers)
            )
    return commit


async def _results(space: Workspace, trials: Sequence[_Trial]) -> tuple[GateResult, ...]:
    return tuple([await asyncio.to_thread(_result, space.step.home, trial) for trial in trials])


def _result(home: Home, trial: _Trial) -> GateResult:
    gate, last = trial.gate, trial.recheck or trial.first
    output = bounded_view(last)
    if trial.fix and not last.ok:
        heading = (
            "autofix attempted, gate still failing" if trial.fix.ok else "autofix command failed"
        )
        ending = output if trial.fix.ok else bounded_view(trial.fix)
        output = f"{bounded_view(trial.first)}\n--- {heading} ---\n{ending}"
    name = slug(gate.name, "gate")
    runs = {name: trial.first, f"{name}.fix": trial.fix, f"{name}.recheck": trial.recheck}
    ran = {label: run for label, run in runs.items() if run}
    result = GateResult(
        name=gate.name,
        command=gate.command,
        passed=last.ok,
        required=gate.required,
        output=output,
        exit_code=-1 if last.exit.code is None else last.exit.code,
        duration_ms=round(1000 * sum(run.exit.seconds for run in ran.values())),
        fix_applied=bool(trial.fix and trial.fix.ok and last.ok),
        lost=last.exit.ending is ExitReason.LOST,
        logs=() if last.ok else keep_logs(home.gate_logs, ran),
    )
    return result if last.ok else with_failures(result, [last.stdout, last.stderr], last.directory)
