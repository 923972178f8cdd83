"""Taking stock of files and ruling on them without a repository, and running a night."""

import shlex
from datetime import date

from engine.control.activity import feed
from engine.control.upkeep import improvement
from engine.core.recording import record, root_envelope
from engine.formations.dependencies.updates.classification import Choices, classify
from engine.formations.dependencies.updates.holds import read_holds
from engine.formations.dependencies.updates.policy import exposures, write_brief
from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.discovery import read_inventory
from engine.gateways.ecosystems.inventory import Published
from engine.gateways.ecosystems.tree import Tree
from stores.events import Throttle
from stores.reports.advisories import ProjectScan, SupplyChainScanned, Vulnerability
from stores.settings.registry import UpdatePolicy
from tests.support.engine import run_until_idle

TODAY = date(2027, 3, 9)


def stock(files):
    encoded = {path: t if isinstance(t, bytes) else t.encode() for path, t in files.items()}
    return read_inventory(Tree(encoded))


def locked(inventory):
    return {each.package: (each.locked, *each.constraints) for each in inventory.dependencies}


def reasons(inventory):
    return {each.package or each.scope: each.reason for each in inventory.unclassified}


def advisory(package, version, fix, **more):
    return Vulnerability(
        **{"cve": f"CVE-{package}"} | more, package=package, version=version, fix_version=fix
    )


def rule_on(files, published, policy="minor", findings=()):
    """The classification and the brief, given the releases of each package, as one string."""
    inventory = stock(files)
    holds = holds_in(files)
    newer = {
        it: versions.upgrades(it.ecosystem, it.locked, published.get(it.package, "").split())
        for it in inventory.dependencies
    }
    known = classify("abc", inventory, {it: Published(tuple(newer[it])) for it in newer}, holds)
    choices = [Choices(it, newer[it]) for it in newer]
    chosen = policy and UpdatePolicy(policy)
    return known, write_brief(choices, chosen, holds, exposures(inventory, findings))


def holds_in(files):
    text = files.get(".dependency-holds.json")
    return read_holds(text.encode() if isinstance(text, str) else text, TODAY)


def writes(files):
    """A script that leaves these files as a package manager would."""
    return "\n".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items())


async def record_scan(store, project, *findings, **fields):
    scan = SupplyChainScanned(projects=[ProjectScan(project=project, findings=findings, **fields)])
    await store.db.transaction(lambda tx: record(tx, scan, root_envelope("system")))


async def run_night(store, throttle=Throttle.FULL):
    """Returns its summary, once the majors that it queued have run too."""
    root = await improvement.run_cycle(store, throttle)
    await run_until_idle(store)
    return (await feed.result_of(store, root.id, "maintenance_summary_written")).payload["markdown"]


def section(summary, heading):
    return summary.partition(f"# {heading}\n\n")[2].partition("\n\n")[0].strip()
