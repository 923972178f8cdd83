"""`gates` nodes: the project's own gates, on the work so far."""

from engine.change.gate_report import gate_report
from engine.change.gates import check_and_fix_trunk, gates_for
from engine.formations.workflows.nodes.visit import NodeResult, Visit
from stores.text import counted
from stores.work.runs import failures


async def run_gates_node(visit: Visit) -> NodeResult:
    space = visit.space
    gates, broken = await gates_for(space, space.run.base, space.commit)
    fixed, results = await check_and_fix_trunk(space, gates, space.commit)
    results = (*broken, *results)
    # A fix is kept, and what else the gates left behind is not.
    await space.restore(fixed.commit if visit.edits else space.commit)
    red, report = [it.name for it in results if it.blocks], gate_report(results)
    passed = f"{counted(sum(it.passed for it in results), 'gate')} passed"
    summary = f"{failures(results)} failed" if red else passed if gates else "there are no gates"
    return NodeResult({"ok": not red, "failed": red, "report": report}, summary, report)
