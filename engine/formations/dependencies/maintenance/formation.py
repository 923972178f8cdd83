"""Giving the maintain agent its brief, and reporting how its change ended."""

from engine.agents.prompt import load_prompt
from engine.change.listening import OnOwnChange
from engine.change.payloads import ChangeConcluded
from engine.change.routing import ask
from engine.change.stages.gates import ResolveGates
from engine.change.stages.prepare import ChooseBase
from engine.core import Observer, Outcome, StepContext
from engine.formations.dependencies.updates.brief import UpdateBrief
from engine.formations.dependencies.updates.payloads import (
    MAINTAIN,
    DependencyUpdatesClassified,
    ProjectMaintenanceCompleted,
    ProjectMaintenanceRequested,
)
from engine.formations.formation import Formation
from engine.gateways.ecosystems.names import Ecosystem
from stores.text import counted

_PLAN = load_prompt(__file__, "plan.md")
_COMMANDS = {
    Ecosystem.CARGO: "Cargo: `cargo update -p NAME@OLD --precise NEW`.",
    Ecosystem.HEX: "Mix: `mix deps.update NAME`. It takes the newest release that mix.exs admits,"
    " so pin NEW there first if need be, and restore the constraint afterwards.",
    Ecosystem.MAVEN: "Gradle: edit the version in the catalog.",
    Ecosystem.NPM: "npm: `npm install NAME@NEW`. That also rewrites package.json, so for a"
    " lockfile-only move put package.json back and run `npm install` again. For a transitive one,"
    " `npm update NAME`. Use pnpm or bun instead where the lockfile is theirs.",
    Ecosystem.PYPI: "Python: `uv lock --upgrade-package NAME==NEW`. With poetry.lock,"
    " `poetry update --lock NAME`, with NEW pinned for the moment if it would take a later one.",
    Ecosystem.SWIFTPM: "SwiftPM: `swift package resolve NAME --version NEW`.",
}


def plan_for(brief: UpdateBrief) -> str:
    return _PLAN.render(brief=brief, commands=_COMMANDS)


class PlanMaintenance(Observer[DependencyUpdatesClassified]):
    name = "Plan Maintenance"
    needs_item = True

    def accepts(self, payload: DependencyUpdatesClassified) -> bool:
        return payload.phase == "before"

    async def run(self, payload: DependencyUpdatesClassified, step: StepContext) -> Outcome:
        plan = ask(MAINTAIN, plan_for(payload.brief), "Update dependencies", needed=False)
        updates = counted(len(payload.brief.apply), "update")
        return Outcome(f"{updates} under the {payload.brief.policy} policy", [plan])


class CompleteMaintenance(OnOwnChange[ChangeConcluded]):
    name = "Complete Maintenance"
    policy = MAINTAIN

    async def run(self, payload: ChangeConcluded, step: StepContext) -> Outcome:
        return Outcome(payload.summary, [ProjectMaintenanceCompleted.of(payload)], payload.success)


MAINTENANCE = Formation(
    blocks=[
        ChooseBase.on(ProjectMaintenanceRequested),
        ResolveGates.on(ProjectMaintenanceRequested),
        PlanMaintenance(),
        CompleteMaintenance(),
    ],
    requests=[ProjectMaintenanceRequested],
)
