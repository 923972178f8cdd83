import json

import pytest

from engine.change.guards.suppressions import added
from engine.control.activity.emit import emit
from stores.reports.advisories import Vulnerability

KNOWN = [
    Vulnerability(cve="GHSA-1", package="@acme/leaky", version="1.0.0", vulnerable_range="<1.0.2"),
    Vulnerability(cve="GHSA-2", package="other", version="1.0.0", fix_version="1.2.0"),
]


@pytest.mark.parametrize(
    ("manifest", "trips"),
    [
        ({"overrides": {"@acme/leaky": "0.9.0"}}, True),
        ({"overrides": {"outer": {"@acme/leaky@1": {".": "=1.0.1"}}}}, True),
        ({"resolutions": {"**/@acme/leaky": "1.0.0"}}, True),
        ({"pnpm": {"overrides": {"outer@1>other@>=1": "1.1.0"}}}, True),
        ({"overrides": {"@acme/leaky": "1.0.2", "other": "1.2.0"}}, False),
        ({"overrides": {"@acme/leaky": "^1.0.0", "leaky": "1.0.0"}}, False),
        ({"dependencies": {"other": "1.0.0"}}, False),
    ],
)
def test_only_a_new_override_to_a_vulnerable_version_is_a_suppression(manifest, trips):
    content = json.dumps(manifest).encode()
    assert bool(added("web/package.json", b"", content, KNOWN)) == trips
    assert added("web/package.json", content, content + b"\n", KNOWN) == []


async def test_the_guard_knows_the_latest_scan(store, world, repo, task):
    projects = [{"project": "app", "findings": [KNOWN[1].to_json()]}]
    await emit(store, "supply_chain_scanned", "system", {"projects": projects})
    world.agent("""echo '{"overrides": {"other": "1.0.0"}}' > package.json""")
    item = await task()
    assert "suppresses GHSA-2 by overriding other to 1.0.0 in package.json" in item.reason
    assert repo.subjects() == ["Start"]
