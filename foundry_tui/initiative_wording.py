"""How an initiative's parts read, on screen and on the command line alike."""

from collections.abc import Mapping

from stores.missions.findings import Finding
from stores.missions.initiatives import Initiative, SharedEvidence, SharedQuestion
from stores.text import counted


def commits(tested: Mapping[str, str]) -> str:
    return ", ".join(f"{project}@{commit[:8]}" for project, commit in tested.items())


def gate_verdict(initiative: Initiative, gate: SharedEvidence) -> str:
    result = initiative.result_of(gate)
    verdict = "not run yet" if result is None else "passes" if result.passed else "fails"
    return verdict + f" on {gate.host}" * bool(gate.host) + ", advisory" * (not gate.is_required)


def askers(question: SharedQuestion) -> str:
    return ", ".join(question.members) or "the whole initiative"


def deferred(initiative: Initiative) -> str:
    count = len(initiative.deferred_questions)
    return f"Waiting for a place: {counted(count, 'more question')}." * bool(count)


def reach(finding: Finding) -> str:
    consumers = ", ".join(each.member for each in finding.consumed_by)
    to = ", ".join(finding.to) or "every member"
    return f"for {to}" + f"; consumed by {consumers}" * bool(consumers)
