"""Gathering the facts about one commit, for the pure rules to decide on."""

from datetime import timedelta

from engine.core import StepContext
from engine.formations.dependencies.brief import Brief
from engine.formations.dependencies.classification import Choices, Classification, classify
from engine.formations.dependencies.holds import holds_at
from engine.formations.dependencies.oversteps import Comparison
from engine.formations.dependencies.policy import write_brief
from engine.formations.dependencies.security import exposures
from engine.gateways.ecosystems.inventory import Inventory
from engine.gateways.git import Repository
from stores import times
from stores.advisories import Finding, latest_scan
from stores.settings.holds import HOLDS_FILE
from stores.settings.registry import UpdatePolicy

_SCAN_LASTS = timedelta(days=8)


async def survey(
    step: StepContext, repository: Repository, commit: str, policy: UpdatePolicy | None
) -> tuple[Classification, Brief]:
    from engine.gateways.ecosystems.published import look_up  # Most commands need no HTTP client.

    inventory = await _inventory(repository, commit)
    holds = await holds_at(repository, commit, times.today())
    published = await look_up(inventory, step.folder if step.dry_run else step.home.release_cache)
    findings, source = await _advisories(step)
    exposed = exposures(inventory, findings)
    classification = classify(commit, inventory, published, holds).but(
        transitive_advisories=tuple(it.finding for it in exposed if it.transitive_fix),
        advisory_source=source,
    )
    choices = [Choices(each, it.newer) for each, it in published.items()]
    return classification, write_brief(choices, policy, holds, exposed)


async def compare(repository: Repository, brief: Brief, old: str, new: str) -> Comparison:
    """Asks no registry, since the new commit's settings are an agent's."""
    return Comparison(
        brief,
        await holds_at(repository, old, times.today()),
        await _inventory(repository, old),
        await _inventory(repository, new),
        holds_edited=HOLDS_FILE in await repository.changed_paths(old, new),
    )


async def _inventory(repository: Repository, commit: str) -> Inventory:
    from engine.gateways.ecosystems.discovery import inventory_at  # Nor its parsers.

    return await inventory_at(repository, commit)


async def _advisories(step: StepContext) -> tuple[tuple[Finding, ...], str | None]:
    scan, project = await step.read(latest_scan), step.event.project
    if scan is None or project not in scan.projects or times.now() - scan.scanned_at > _SCAN_LASTS:
        return (), None
    partial = ", which could not audit all of it" if scan.projects[project].scan_error else ""
    source = f"the supply-chain scan of {scan.scanned_at.astimezone():%Y-%m-%d}{partial}"
    return scan.live_findings(project), source
