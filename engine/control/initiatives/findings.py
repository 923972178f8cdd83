"""Recording and reading findings."""

import secrets
from pathlib import Path

from engine.control.initiatives.controls import place_of
from engine.control.owner import require_owner
from engine.formations.missions.initiative_state import ledger, transitions
from stores.database import Tx
from stores.errors import InvalidInput, NameTaken
from stores.formats import limits
from stores.missions import findings, initiatives
from stores.missions.findings import INTEGRATION, Finding
from stores.missions.steering import Wake
from stores.settings.document import parse_json, validate
from stores.store import Store


def read_finding(path: Path) -> Finding:
    return finding_from(parse_json(limits.read(path.expanduser(), limits.DOCUMENT), path), path)


def finding_from(given: object, where: object = "the finding") -> Finding:
    """Its `id` and `from` may be left out."""
    if isinstance(given, dict):
        usual = {"id": f"fnd_{secrets.token_hex(4)}", "from": {"kind": "owner", "id": "owner"}}
        keys = {key.strip().lower() for key in given}
        given |= {key: value for key, value in usual.items() if key not in keys}
    finding = validate(Finding, given, where)
    for key in finding.unknown_keys():
        raise InvalidInput(f"{where}: {key}: a finding has no such key")
    if finding.consumed_by or finding.audit:
        raise InvalidInput(f"{where}: only Foundry fills in `consumed_by` and `audit`.")
    if finding.origin.kind == INTEGRATION:  # Members see those only while their gate fails.
        raise InvalidInput(
            f"{where}: from.kind: '{INTEGRATION}' is for Foundry's own gate results."
        )
    return finding


async def add(store: Store, finding: Finding) -> Finding:
    def record(tx: Tx) -> Finding:
        name, initiative = finding.initiative, initiatives.get(tx, finding.initiative)
        transitions.require_open(initiative)
        for member in finding.to:
            initiative.member(member)
        if findings.find(tx, name, finding.id):
            raise NameTaken(f"'{name}' has a finding '{finding.id}' already")
        ledger.wake(tx, name, Wake())
        return ledger.record_finding(tx, finding, place_of(name))

    await require_owner(store)
    return await store.db.transaction(record)


async def listing(store: Store, name: str, member: str | None = None) -> list[Finding]:
    """Newest first, with those that are consumed."""

    def read(tx: Tx) -> list[Finding]:
        initiative = initiatives.get(tx, name)
        wanted = initiative.member(member).name if member else None
        found = findings.of_initiative(tx, name)
        return [each for each in found if wanted is None or each.reaches(wanted)]

    return await store.db.read(read)
