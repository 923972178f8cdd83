"""How far an auto-fix may move things. Pure."""

from collections.abc import Collection, Iterator, Sequence

from engine.formations.dependencies.holds import Holds, permits
from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.inventory import Inventory
from engine.gateways.ecosystems.tags import Ecosystem, canonical
from engine.gateways.ecosystems.versions import Move
from engine.gateways.fixers import Pin
from engine.gateways.scanners.npm_audit import first_unaffected
from stores.advisories import Finding


def pins_for(ecosystem: Ecosystem, findings: Sequence[Finding], holds: Holds) -> list[Pin]:
    """For each locked version, the release that fixes all of its advisories."""
    fixes: dict[str | None, list[str]] = {}
    for found in findings:
        fix = _within_its_hold(ecosystem, found, holds)
        fixes.setdefault(found.upgrade_from, []).extend(filter(None, [fix]))
    return [
        Pin(old=old, new=next(reversed(versions.ascending(ecosystem, new)), None))
        for old, new in fixes.items()
    ]


def _within_its_hold(ecosystem: Ecosystem, found: Finding, holds: Holds) -> str | None:
    """npm proposes its newest release, where an older one may fix it as well."""
    hold, nearest = holds.on(ecosystem, found.package), first_unaffected(found)
    if hold and nearest and not found.fix_package and permits(hold, ecosystem, nearest):
        return nearest
    return found.fix_version


def overridden_hold(ecosystem: Ecosystem, package: str, pins: Sequence[Pin], holds: Holds) -> str:
    hold = holds.on(ecosystem, package)
    if hold and any(pin.new and not permits(hold, ecosystem, pin.new) for pin in pins):
        return f"it overrides the hold at {hold.max}, inside which no release is fixed"
    return ""


def oversteps(
    before: Inventory, after: Inventory, holds: Holds, exempt: Collection[str]
) -> Iterator[str]:
    """The moves that rule a change out. The packages in `exempt` may pass their holds."""
    for moved in before.moves_to(after):
        step = f"{moved.package} from {moved.old} to {moved.new}"
        if versions.is_below(moved.ecosystem, moved.new, moved.old):
            yield f"moved {step}, which is backwards"
        elif moved.kind is Move.MAJOR:
            yield f"moved {step}, which is a major"
    earlier = {scope.lockfile: scope.locked for scope in before.scopes}
    for scope in after.scopes:
        free = {canonical(scope.ecosystem, name) for name in exempt}
        for name, locked in scope.locked.items():
            hold = None if name in free else holds.on(scope.ecosystem, name)
            for version in sorted(locked - earlier.get(scope.lockfile, {}).get(name, frozenset())):
                if hold and not permits(hold, scope.ecosystem, version):
                    yield f"moved {name} to {version}, past its hold at {hold.max}"
