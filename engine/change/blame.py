"""Finding out whose fault a red gate is, before an agent is paid to repair it.

    red, green, green    flaky, and the change goes on
    red, green, red      flaky, and the change waits for its owner
    red, red             the change's fault, unless the gate is red on the base too

`blame` runs the gates and marks their results. `result_of_gates`, which is pure, reads the marks.
"""

import re
from collections.abc import Sequence
from functools import partial
from typing import Annotated

from engine.change.gate_file import trunk_gates
from engine.change.gate_report import report_on
from engine.change.gates import check, check_and_fix_trunk, gates_for
from engine.change.guards.hazards import watch_of
from engine.change.workspace import Workspace
from engine.change.worktree.setup import SetupFailed, set_up
from stores import events
from stores.database import Tx
from stores.events import Payload
from stores.record import Omitted, Record
from stores.settings.gates import Gate
from stores.text import one_line, unstyled
from stores.work import gate_outcomes
from stores.work.gate_outcomes import CheckedTree
from stores.work.runs import FailedGate, GateResult, RedBase

_CANNOT_RUN = (126, 127)
"""The shell's exit codes for a command that is not executable, or not found."""
_DISK_FULL = re.compile(
    r"(?m)^(?!.*(?i:assert|expect|raise |side_effect)).*(No space left on device|quota exceeded)"
)


class GateFlaked(Payload):
    """A gate both failed and passed on one commit."""

    EVENT = "gate_flaked"

    gate: str
    command: str
    commit: str
    tests: Annotated[tuple[str, ...], Omitted] = ()


class OnBase(Record):
    results: tuple[GateResult, ...] = ()
    setup_fault: str | None = None


async def blame(
    space: Workspace, results: Sequence[GateResult], commit: str, base: str, label: str
) -> tuple[GateResult, ...]:
    """The results of the gates on `commit`, with the red ones marked.

    The worktree must be as those gates left it. `label` sets this call apart within its step.
    """
    if not space.policy.repairs or not any(result.blocks for result in results):
        return tuple(results)
    gates, _ = await gates_for(space, base, commit)
    marked = await _run_again(space, gates, results, commit, label)
    red = {it.command for it in marked if it.blocks and not (it.flaky or it.environment_fault)}
    # A gate that the change adds, or makes required, is not trunk's.
    suspects = [
        gate
        for gate in await trunk_gates(space.repository, base)
        if gate.required and gate.command in red
    ]
    if not suspects or space.policy.mends_trunk:
        return marked
    on_base = await check_base(space, base, suspects, label)
    commands = {gate.command for gate in suspects}
    return tuple(
        _in_light_of(on_base, space.run.target, base, it)
        if it.blocks and it.command in commands
        else it
        for it in marked
    )


async def flaky_note(space: Workspace) -> str:
    """For an item's reason: the gates that flaked in any of its attempts."""
    flaked = await space.step.read(lambda tx: events.payloads_of(tx, GateFlaked, space.run.item_id))
    names = ", ".join(dict.fromkeys(it.gate for it in flaked))
    return names and f"flaky gate: {names}"


async def check_base(
    space: Workspace, base: str, wanted: Sequence[Gate], label: str, *, afresh: bool = False
) -> OnBase:
    """How some of its own gates fare on a commit of trunk, from memory where that serves."""
    setup = space.project.setup_command
    tree = await space.repository.tree_of(base)
    checked = CheckedTree(
        space.repository.git_dir, tree, (setup or "") + space.project.sandbox_settings
    )

    async def find_out() -> OnBase:
        known = await space.step.journal.once(f"{label}-known", list[GateResult], recall)
        if len(known) == len(wanted) and not afresh:
            return OnBase(results=tuple(known))
        try:
            results = await _run_on_base(space, base, wanted, label)
        except SetupFailed as error:
            return OnBase(setup_fault=one_line(str(error), 400))
        if not space.by_stranger:  # Or it had less than the project's own gates get.
            await space.step.observe(partial(_remember, checked=checked, results=results))
        return OnBase(results=results)

    async def recall() -> list[GateResult]:
        return await space.step.read(
            lambda tx: list(
                filter(None, (gate_outcomes.find(tx, checked, it.command) for it in wanted))
            )
        )

    return await space.step.journal.once(f"{label}-base", OnBase, find_out)


async def _run_on_base(
    space: Workspace, base: str, wanted: Sequence[Gate], label: str
) -> tuple[GateResult, ...]:
    """Gates before the wanted ones run too, since a gate may need what an earlier one built."""
    gates = await trunk_gates(space.repository, base)
    gates = gates[: max(map(gates.index, wanted), default=-1) + 1]
    other = space.beside(f"{label}-base", base)

    async def ready() -> tuple[str, ...]:
        await other.step.journal.once("worktree", bool, create)
        try:
            return (await set_up(other, space.project.setup_command)).run.provided
        finally:
            await watch_of(space).excuse_rewritten_hooks()

    async def create() -> bool:
        await watch_of(space).check()  # So that nothing done before now is excused.
        await other.worktree.create(base, None)
        return True

    await space.step.say(f"checking {space.run.target_in_words}")
    other = other.but(provided=await other.step.journal.once("provide", tuple[str, ...], ready))
    fixed, results = await check_and_fix_trunk(other, gates, base)
    return await _run_again(other, gates, results, fixed.commit, "trunk")


def _remember(tx: Tx, checked: CheckedTree, results: Sequence[GateResult]) -> list[Payload]:
    """Only what is true of that tree: not a fix's doing, nor chance's, nor the host's."""
    fixed = any(result.fix_applied for result in results)
    for result in results:
        unconfirmed = not (result.passed or result.required)
        if not (fixed or unconfirmed or result.flaky or result.environment_fault):
            gate_outcomes.remember(tx, checked, result)
    return []


async def _run_again(
    space: Workspace, gates: Sequence[Gate], results: Sequence[GateResult], commit: str, label: str
) -> tuple[GateResult, ...]:
    by_name, marked = {gate.name: gate for gate in gates}, []
    for number, result in enumerate(results, start=1):
        if result.blocks and (gate := by_name.get(result.name)):
            result = await _confirm(space, gate, result, commit, f"{label}-again-{number}")
        marked.append(result)
    return tuple(marked)


async def _confirm(
    space: Workspace, gate: Gate, first: GateResult, commit: str, label: str
) -> GateResult:
    """A flaky gate keeps the output of its failure, which is what its owner will want."""
    [second] = await check(space, [gate], commit, label)
    if not second.passed:
        return first.but(environment_fault=_environment_fault(second))
    if _environment_fault(first):  # It has cleared, and says nothing of the gate.
        return second
    await space.step.observe(partial(_flaked, space=space, result=first, commit=commit))
    [third] = await check(space, [gate], commit, f"{label}-last")
    if third.passed:
        return first.but(flaky=True, passed=True, exit_code=0)
    return first.but(flaky=True)


def _flaked(tx: Tx, space: Workspace, result: GateResult, commit: str) -> list[Payload]:
    tests = FailedGate.of(result).tests
    flaked = GateFlaked(gate=result.name, command=result.command, commit=commit, tests=tests)
    return [] if flaked in events.payloads_of(tx, GateFlaked, space.run.item_id) else [flaked]


def _environment_fault(result: GateResult) -> str | None:
    if result.lost:
        return "its process was lost twice (killed from outside, or the host went down)"
    said = "\n".join([unstyled(result.output), *(it.detail for it in result.failures or ())])
    return f"the disk is full ({full[1]})" if (full := _DISK_FULL.search(said)) else None


def _in_light_of(on_base: OnBase, branch: str, base: str, result: GateResult) -> GateResult:
    if on_base.setup_fault:
        return result.but(environment_fault=f"it cannot be tried on trunk. {on_base.setup_fault}")
    there = next(it for it in on_base.results if it.command == result.command)
    if there.passed or there.flaky:
        return result
    if there.environment_fault:
        return result.but(environment_fault=f"on trunk, {there.environment_fault}")
    if there.exit_code in _CANNOT_RUN and result.exit_code in _CANNOT_RUN:
        said = one_line(unstyled(there.output).strip().rpartition("\n")[2], 200)
        return result.but(environment_fault=f"its command cannot be run, on trunk either ({said})")
    return result.but(red_on_base=RedBase(branch=branch, commit=base, report=report_on(there)))
