"""Running an initiative's gates, here or on the host that each names."""

import asyncio
from collections.abc import Sequence
from functools import partial

from pydantic import ValidationError

from engine.core import StepContext
from engine.gateways.gates import keep_logs, scaled
from engine.gateways.ssh import ssh_command
from engine.landing.side_by_side import Bench, Trial
from stores.files import last_text, write_atomically
from stores.finding import INTEGRATION, Finding, FindingKind, Origin
from stores.initiative import IntegrationResult
from stores.settings.registry import Project
from stores.text import keep_end

ON_THE_HOST = ("foundry", "initiative", "integrate")
_GATE_SECONDS = 600
_LONGEST_REPORT = 1 << 20


async def run_gate(
    step: StepContext, number: int, trial: Trial, projects: Sequence[Project]
) -> IntegrationResult:
    key = f"gate{number}"
    await step.say(f"integration gate {number}: {trial.gate.command}")
    bench = Bench(step.home, step.folder / "copies" / key, step.processes, step.journal)
    run = partial(_over_ssh, step, key) if trial.gate.host else bench.run
    result = await step.journal.once(key, IntegrationResult, partial(run, trial, projects))
    await bench.clear()
    return result


async def _over_ssh(
    step: StepContext, key: str, trial: Trial, projects: Sequence[Project]
) -> IntegrationResult:
    host, request = str(trial.gate.host), step.folder / f"{key}.request"
    await asyncio.to_thread(write_atomically, request, trial.to_text().encode())
    # The host enforces each limit itself. This one is for a host that has hung.
    patience = (trial.gate.timeout_secs or _GATE_SECONDS) + sum(it.timeout for it in projects)
    command = ssh_command(host, ON_THE_HOST, request, scaled(patience))
    finished = await step.processes.run(key, command)
    logs = await asyncio.to_thread(keep_logs, step.home.gate_logs, {"ssh": finished})
    # A login script may have had its say first.
    report = last_text(finished.stdout, _LONGEST_REPORT).strip().rpartition("\n")[2]
    try:
        there = IntegrationResult.model_validate_json(report)
    except ValidationError:
        said = keep_end(last_text(finished.stderr, 2000).strip(), 600) or "it sent no result"
        return trial.result(f"ssh {host} {finished.how_it_ended}: {said}", logs=logs)
    theirs = (f"{host}:{path}" for path in there.logs)
    return trial.result(there.output, there.passed and finished.ok, [*logs, *theirs])


def regression(name: str, result: IntegrationResult) -> Finding:
    tested = [f"{project}@{commit[:12]}" for project, commit in result.commits.items()]
    where = f" on {result.host}" if result.host else ""
    return Finding.model_validate(
        {
            "id": result.finding_id,
            "initiative": name,
            "from": Origin(kind=INTEGRATION, id=result.host or "local"),
            "kind": FindingKind.REGRESSION,
            "text": f"`{result.command}` fails{where}:\n{keep_end(result.output, 900)}",
            "refs": [*tested, *result.logs],
        }
    )
