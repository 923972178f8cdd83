"""What the results of its gates mean for a change, and what its agent is told of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from engine.change.pipeline import Ending, Feedback, Halted, Passed, StageResult
from engine.gateways.failure_formats import find_failures
from stores.disk.files import size_of
from stores.formats import limits
from stores.text import keep_end, one_line, unstyled
from stores.work.change_policy import Cause, Stage
from stores.work.items import LandBlocked
from stores.work.runs import RED_GATE, GateResult, failures

_LONGEST_LINE = 1 << 14
_TAIL_AFTER_TESTS, _TAIL = 1500, 12_000


def gate_report(results: Sequence[GateResult]) -> str:
    return "\n\n".join(report_on(gate) for gate in results if gate.blocks)


def report_on(gate: GateResult) -> str:
    """Its failing tests and errors, how its output ends, and where the rest is."""
    logs = [Path(log) for log in gate.logs if size_of(Path(log))]
    if gate.failures is None:
        rechecked = [log for log in logs if ".recheck." in log.name]
        gate = with_failures(gate, rechecked or [log for log in logs if ".fix." not in log.name])
    found = gate.failures or ()
    room = _TAIL_AFTER_TESTS if any(it.test for it in found) else _TAIL
    tail = keep_end(unstyled(gate.output), room)
    ended = f"exited {gate.exit_code}"
    if gate.flaky:  # The output is that of the run that failed, whatever the last run did.
        ended = "is flaky. It passed on the same tree, but another run failed"
    parts = [f"The gate {gate.name} (`{gate.command}`) {ended}:"]
    parts += [
        f"FAILED {it.title}\n{it.detail}".strip() if it.test else it.detail
        for it in found
        if it.test or it.detail not in tail
    ]
    if base := gate.red_on_base:
        parts.append(f"It failed on {base.branch} at {base.commit[:12]} too, without the change.")
    if gate.failures_left_out:
        parts.append(f"There are {gate.failures_left_out} more.")
    parts.append(f"Its output ends:\n\n{tail}" if len(parts) > 1 else tail)
    if logs:
        parts.append(f"Its full output is in {', '.join(map(str, logs))}")
    return "\n\n".join(filter(None, parts))


def refusal_report(refusal: str) -> str:
    return f"The commit was refused:\n\n{refusal}"


def result_of_gates(results: Sequence[GateResult], hook_refusal: str | None = None) -> StageResult:
    """A red gate comes before a hook's refusal, and the agent is told of both."""
    if halted := _not_to_blame(results):
        return halted
    refused = "" if hook_refusal is None else refusal_report(hook_refusal)
    if failed := failures(results):
        evidence = "\n\n".join(filter(None, [gate_report(results), refused]))
        return Feedback(Cause.GATES, f"{RED_GATE}: {failed}", evidence)
    if hook_refusal is not None:
        return Feedback(
            Cause.HOOK, f"the commit was refused: {one_line(keep_end(hook_refusal, 200))}", refused
        )
    return Passed(Stage.GATES)


def _not_to_blame(results: Sequence[GateResult]) -> Halted | None:
    """How the change ends if no repair could turn these results green."""
    red = [result for result in results if result.blocks]
    if faults := [f"{it.name}: {it.environment_fault}" for it in red if it.environment_fault]:
        why = f"{'; '.join(faults)}. Put that right, then resume or land it"
        return Halted(Ending.PRESERVED, why, LandBlocked.ENVIRONMENT_FAULT)
    if bases := {it.name: it.red_on_base for it in red if it.red_on_base}:
        base = next(iter(bases.values()))
        why = (
            f"{', '.join(bases)} fails on {base.branch} too ({base.commit[:12]}), so the change was"
            f" not sent back. Mend {base.branch}, or have a task do it with `foundry queue mend`"
        )
        return Halted(Ending.PRESERVED, why, LandBlocked.TRUNK_RED)
    if red and all(it.flaky for it in red):
        names = ", ".join(it.name for it in red)
        why = f"{names} failed, passed and failed again on the same tree. Land it to try once more"
        return Halted(Ending.PRESERVED, why, LandBlocked.GATE_FLAKY)
    return None


def with_failures(gate: GateResult, logs: Sequence[Path], root: Path | None = None) -> GateResult:
    """Blocking. Without `logs`, the end of the output is all that there is to read."""
    streams = list(map(_lines, logs)) or [iter(gate.output.split("\n"))]
    found, left_out = find_failures(streams, str(root or ""))
    return gate.but(failures=tuple(found), failures_left_out=left_out)


def _lines(log: Path) -> Iterator[str]:
    with suppress(OSError), log.open("rb") as file:  # It may be pruned at any moment.
        for line in limits.lines(file, _LONGEST_LINE):
            yield line.decode("utf-8-sig", errors="replace")
