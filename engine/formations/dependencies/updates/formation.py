"""Deciding what maintenance may move, having an agent move it, and checking what it did move."""

import asyncio
from datetime import timedelta
from typing import TypeAlias

from engine.agents.prompt import load_prompt
from engine.change.landing.trunk import Trunk
from engine.change.listening import CheckOwnChange, OnOwnChange
from engine.change.payloads import (
    ChangeConcluded,
    GateResolutionCompleted,
    GateVerificationCompleted,
)
from engine.change.routing import approve, ask, turn_down
from engine.change.stages.gates import ResolveGates
from engine.change.stages.prepare import ChooseBase
from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext
from engine.formations.dependencies.updates.brief import UpdateBrief
from engine.formations.dependencies.updates.classification import Choices, Classification, classify
from engine.formations.dependencies.updates.holds import holds_at
from engine.formations.dependencies.updates.payloads import (
    MAINTAIN,
    DependencyReviewRequested,
    DependencyUpdatesClassified,
    ProjectMaintenanceCompleted,
    ProjectMaintenanceRequested,
)
from engine.formations.dependencies.updates.policy import (
    exposures,
    narrowed,
    usual_choices,
    write_brief,
)
from engine.formations.dependencies.updates.violations import Comparison
from engine.formations.formation import Formation
from engine.gateways.ecosystems.inventory import Inventory
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.git import Repository
from engine.work.recall import recall
from stores import times
from stores.reports.advisories import Vulnerability, latest_scan
from stores.settings.exemptions import HOLDS_FILE
from stores.settings.registry import Project
from stores.text import counted

_SCAN_LASTS = timedelta(days=8)
_Trigger: TypeAlias = (
    GateResolutionCompleted | ProjectMaintenanceCompleted | DependencyReviewRequested
)
_PUT_BACK = load_prompt(__file__, "put_back.md")


async def classify_commit(
    step: StepContext, repository: Repository, commit: str, project: Project
) -> tuple[Classification, UpdateBrief]:
    from engine.gateways.ecosystems.published import look_up  # Most commands need no HTTP client.
    from engine.gateways.ecosystems.usual import usual_part

    inventory = await _inventory(repository, commit, everything=True)
    holds = await holds_at(repository, commit, times.today())
    published = await look_up(inventory, step.folder if step.dry_run else step.home.release_cache)
    findings, source = await _advisories(step)
    exposed = exposures(inventory, findings)
    classification = classify(commit, inventory, published, holds).but(
        transitive_advisories=tuple(it.finding for it in exposed if it.transitive_fix),
        advisory_source=source,
    )
    choices = [Choices(each, it.newer) for each, it in published.items()]
    brief = write_brief(choices, project.update_policy, holds, exposed)
    if project.all_manifests:
        return classification, brief
    part = await asyncio.to_thread(usual_part, inventory)
    choices, exposed = usual_choices(part, published), exposures(part, findings)
    usual = write_brief(choices, project.update_policy, holds, exposed)
    return classification, narrowed(brief, usual)


async def compare(space: Workspace, brief: UpdateBrief, old: str, new: str) -> Comparison:
    """Asks no registry, since the new commit's settings are an agent's."""
    repository, everything = space.repository, bool(space.project.all_manifests)
    return Comparison(
        brief,
        await holds_at(repository, old, times.today()),
        await _inventory(repository, old, everything),
        await _inventory(repository, new, everything),
        holds_edited=HOLDS_FILE in await repository.changed_paths(old, new),
    )


async def _inventory(repository: Repository, commit: str, everything: bool) -> Inventory:
    from engine.gateways.ecosystems.discovery import inventory_at  # Nor its parsers.

    return await inventory_at(repository, commit, everything)


async def _advisories(step: StepContext) -> tuple[tuple[Vulnerability, ...], str | None]:
    scan, project = await step.read(latest_scan), step.event.project
    if scan is None or project not in scan.projects or times.now() - scan.scanned_at > _SCAN_LASTS:
        return (), None
    partial = ", which could not audit all of it" if scan.projects[project].scan_error else ""
    source = f"the supply-chain scan of {scan.scanned_at.astimezone():%Y-%m-%d}{partial}"
    return scan.projects[project].findings, source


class ClassifyDependencyUpdates(Observer[_Trigger]):
    name = "Classify Dependency Updates"

    def accepts(self, payload: _Trigger) -> bool:
        return (
            isinstance(payload, DependencyReviewRequested) or payload.workflow == MAINTAIN.workflow
        )

    async def run(self, payload: _Trigger, step: StepContext) -> Outcome:
        if isinstance(payload, DependencyReviewRequested):
            done = await _review(payload, step)
        elif not step.has_item:
            return Outcome("no maintenance is running")
        elif isinstance(payload, GateResolutionCompleted):
            done = await _before(await Workspace.of(step))
        else:
            done = await _after(await Workspace.of(step))
        beyond = done.beyond_brief and f"{len(done.beyond_brief)} beyond the brief"
        said = (done.classification.tally, done.brief.tally, beyond)
        return Outcome("; ".join(str(each) for each in said if each), [done])


async def _before(space: Workspace) -> DependencyUpdatesClassified:
    classification, brief = await classify_commit(
        space.step, space.repository, space.run.base, space.project
    )
    return DependencyUpdatesClassified(phase="before", classification=classification, brief=brief)


async def _after(space: Workspace) -> DependencyUpdatesClassified:
    step, repository = space.step, space.repository
    before = await recall(step, DependencyUpdatesClassified)
    landed = (await recall(step, ChangeConcluded)).landed_commit
    # A landing may have been rebased, and what it was rebased over is not its doing.
    old, new = (f"{landed}^", landed) if landed else (space.run.base, space.commit)
    compared = await compare(space, before.brief, old, new)
    done = before.but(phase="after", beyond_brief=tuple(compared.violations()))
    if not step.dry_run and (landed or not space.run.has_work):
        done = done.but(not_applied=tuple(compared.not_applied()))
    if not landed:
        return done
    classification, brief = await classify_commit(step, repository, landed, space.project)
    applied = tuple(compared.applied())
    return done.but(classification=classification, brief=brief, landed=True, applied=applied)


async def _review(
    request: DependencyReviewRequested, step: StepContext
) -> DependencyUpdatesClassified:
    project = step.store.registry.current().get(step.event.project)
    repository = await Repository.of(step.home, project)
    trunk = await Trunk.of(repository, project, fetch=not step.dry_run)
    commit, policy = await trunk.likely_base(), request.policy or project.update_policy
    classification, brief = await classify_commit(
        step, repository, commit, project.but(update_policy=policy)
    )
    classification = classification.but(trunk_warning=await _warning_for(trunk, commit))
    return DependencyUpdatesClassified(
        phase="review", classification=classification, brief=brief, preview=bool(request.policy)
    )


async def _warning_for(trunk: Trunk, commit: str) -> str | None:
    branch, remote = trunk.branch, trunk.repository.remote
    if trunk.unreachable is not None:
        return f"{remote} could not be reached, so this may not be the newest {branch}"
    if trunk.remote and not await trunk.repository.contains(commit, trunk.remote):
        return f"{branch} and {remote}/{branch} have diverged; this is the local one"
    if trunk.local and not await trunk.holds_locally(commit):
        return f"the checkout is behind {remote}/{branch}; this is {remote}'s"
    return None


class CheckDependencyMoves(CheckOwnChange):
    """After the gates, so that it sees the very commit that would land."""

    name = "Check Dependency Moves"
    policy = MAINTAIN

    async def run(self, payload: GateVerificationCompleted, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        brief = (await recall(step, DependencyUpdatesClassified)).brief
        found = (await compare(space, brief, space.run.base, space.commit)).violations()
        if forbidden := [each for each in found if each.forbidden]:
            why = f"beyond the brief: {'; '.join(map(str, forbidden))}"
            return await turn_down(space, why, _PUT_BACK.render(forbidden=forbidden))
        summary = f"also: {'; '.join(map(str, found))}" if found else "within the brief"
        return Outcome(summary, [approve(MAINTAIN)])


_PLAN = load_prompt(__file__, "plan.md")
_COMMANDS = {
    Ecosystem.CARGO: "Cargo: `cargo update -p NAME@OLD --precise NEW`.",
    Ecosystem.GO: "Go: `go get NAME@NEW`, then `go mod tidy`, in the folder of that go.mod, which"
    " is its own lockfile. Run `go mod vendor` too if it has a vendor folder.",
    Ecosystem.HEX: "Mix: `mix deps.update NAME`. It takes the newest release that mix.exs admits,"
    " so pin NEW there first if need be, and restore the constraint afterwards.",
    Ecosystem.MAVEN: "Gradle: edit the version in the catalog.",
    Ecosystem.NPM: "npm: `npm install NAME@NEW`. That also rewrites package.json, so for a"
    " lockfile-only move put package.json back and run `npm install` again. For a transitive one,"
    " `npm update NAME`. Use pnpm, bun or Yarn instead where the lockfile is theirs."
    " Classic Yarn: `yarn upgrade NAME@NEW`; for a lockfile-only move, then put package.json back,"
    " write its range over NEW in that entry's heading in yarn.lock, and run `yarn install`."
    " Current Yarn: `yarn up NAME@NEW`; for a lockfile-only move, `yarn up --recursive NAME`.",
    Ecosystem.PYPI: "Python: `uv lock --upgrade-package 'NAME<=NEW'`. If NEW needs a newer Python"
    " than the project does, uv keeps an older release for the older Pythons, so leave the"
    " constraint's lower bound and `requires-python` alone. With poetry.lock,"
    " `poetry update --lock NAME`, with NEW pinned for the moment if it would take a later one."
    " In a requirements file, edit the pin and any hashes, and check it with `pip install --dry-run"
    " -r FILE`. If a tool wrote the file, run the command in its header again instead, with"
    " `--upgrade-package NAME==NEW`.",
    Ecosystem.SWIFTPM: "SwiftPM: `swift package resolve NAME --version NEW`.",
}


class PlanMaintenance(Observer[DependencyUpdatesClassified]):
    name = "Plan Maintenance"
    needs_item = True

    def accepts(self, payload: DependencyUpdatesClassified) -> bool:
        return payload.phase == "before"

    async def run(self, payload: DependencyUpdatesClassified, step: StepContext) -> Outcome:
        text = _PLAN.render(brief=payload.brief, commands=_COMMANDS)
        plan = ask(MAINTAIN, text, "Update dependencies", needed=False)
        updates = counted(len(payload.brief.apply), "update")
        return Outcome(f"{updates} under the {payload.brief.policy} policy", [plan])


class CompleteMaintenance(OnOwnChange[ChangeConcluded]):
    name = "Complete Maintenance"
    policy = MAINTAIN

    async def run(self, payload: ChangeConcluded, step: StepContext) -> Outcome:
        return Outcome(payload.summary, [ProjectMaintenanceCompleted.of(payload)], payload.success)


DEPENDENCIES = Formation(
    blocks=[
        ChooseBase.on(ProjectMaintenanceRequested),
        ResolveGates.on(ProjectMaintenanceRequested),
        ClassifyDependencyUpdates(),
        PlanMaintenance(),
        CheckDependencyMoves(),
        CompleteMaintenance(),
    ],
    span_openers=[DependencyReviewRequested],
    requests=[ProjectMaintenanceRequested],
)
