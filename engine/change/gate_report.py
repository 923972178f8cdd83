"""What an agent is told of the gates that its change failed."""

from collections.abc import Sequence

from engine.change.pipeline import Feedback, Passed, StageResult
from stores.text import keep_end, one_line
from stores.work.change_policy import Cause, Stage
from stores.work.runs import GateResult, failures


def gate_report(results: Sequence[GateResult]) -> str:
    return "\n\n".join(
        f"The gate {gate.name} (`{gate.command}`) exited {gate.exit_code}:\n\n{gate.output}"
        + (f"\n\nIts full output is in {', '.join(gate.logs)}" if gate.logs else "")
        for gate in results
        if gate.blocks
    )


def refusal_report(refusal: str) -> str:
    return f"The commit was refused:\n\n{refusal}"


def result_of_gates(results: Sequence[GateResult], hook_refusal: str | None = None) -> StageResult:
    """A red gate comes before a hook's refusal, and the agent is told of both."""
    refused = "" if hook_refusal is None else refusal_report(hook_refusal)
    if failed := failures(results):
        evidence = "\n\n".join(filter(None, [gate_report(results), refused]))
        return Feedback(Cause.GATES, f"required gate failed: {failed}", evidence)
    if hook_refusal is not None:
        return Feedback(
            Cause.HOOK, f"the commit was refused: {one_line(keep_end(hook_refusal, 200))}", refused
        )
    return Passed(Stage.GATES)
