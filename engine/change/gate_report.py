"""What an agent is told of the gates that its change failed."""

from collections.abc import Sequence

from stores.work.runs import GateResult


def gate_report(results: Sequence[GateResult]) -> str:
    return "\n\n".join(
        f"The gate {gate.name} (`{gate.command}`) exited {gate.exit_code}:\n\n{gate.output}"
        + (f"\n\nIts full output is in {', '.join(gate.logs)}" if gate.logs else "")
        for gate in results
        if gate.blocks
    )
