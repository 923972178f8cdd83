"""The real pip-audit, npm audit, uv and npm, against a registry and advisories on loopback."""

import gzip
import json
import tomllib
from pathlib import Path

import pytest
from packaging.version import Version

from tests.support.package_registry import Reply
from tests.support.supply_chain import is_tidy, scan_all

pytestmark = pytest.mark.ecosystems
GHSA = "GHSA-aaaa-bbbb-cccc"


class Python:
    lockfile, setup = "uv.lock", "uv sync --frozen"
    gate = ".venv/bin/python -c 'import leaky; assert not hasattr(leaky, \"broken\")'"
    broken = "broken = True"

    def __init__(self, registry):
        self.publish = registry.python

    def manifest(self, **wanted):
        needs = json.dumps([f"{name}=={version}" for name, version in wanted.items()])
        project = (
            f'name = "app"\nversion = "1.0"\nrequires-python = ">=3.11"\ndependencies = {needs}'
        )
        return {"pyproject.toml": f"[project]\n{project}\n"}

    def lock(self, loosen):
        return "uv lock" + "; sed -i.old 's/==/>=/g' pyproject.toml; uv lock" * loosen

    def locked(self, repo):
        packages = tomllib.loads(repo.show("uv.lock"))["package"]
        return {each["name"]: each["version"] for each in packages if each["name"] != "app"}


class Node:
    lockfile, setup = "package-lock.json", "npm ci"
    gate = "node -e 'process.exit(require(\"leaky\").broken ? 1 : 0)'"
    broken = "exports.broken = true;"

    def __init__(self, registry):
        self.publish = registry.npm

    def manifest(self, **wanted):
        return {"package.json": json.dumps({"name": "app", "devDependencies": wanted})}

    def lock(self, loosen):
        install = "npm install --package-lock-only"
        return install + f"""; sed -i.old 's/"1\\./"^1./g' package.json; {install}""" * loosen

    def locked(self, repo):
        packages = json.loads(repo.show("package-lock.json"))["packages"]
        return {Path(path).name: each["version"] for path, each in packages.items() if path}


@pytest.fixture(params=[Python, Node])
def stack(request, registry):
    return request.param(registry)


@pytest.fixture(autouse=True)
def advisories(registry, monkeypatch):
    """`leaky` is vulnerable below 1.0.2."""

    def osv(request):
        asked = json.loads(request.body)
        if asked["package"]["name"] != "leaky" or Version(asked["version"]) >= Version("1.0.2"):
            return Reply({})
        span = {"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.0.2"}]}
        affected = [{"package": asked["package"], "ranges": [span]}]
        return Reply({"vulns": [{"id": GHSA, "aliases": ["CVE-2026-1"], "affected": affected}]})

    def bulk(request):
        advisory = {
            "id": 1001,
            "url": f"https://example.com/advisories/{GHSA}",
            "title": "It leaks",
            "severity": "high",
            "vulnerable_versions": "<1.0.2",
        }
        return Reply({"leaky": [advisory]} if b"leaky" in gzip.decompress(request.body) else {})

    registry.routes |= {"/osv": osv, "/npm/-/npm/v1/security/advisories/bulk": bulk}
    monkeypatch.setenv("PIP_AUDIT_VULNERABILITY_SERVICE", "osv")
    monkeypatch.setenv("PIP_AUDIT_OSV_URL", f"{registry.url}/osv")
    monkeypatch.setenv("npm_config_fetch_retries", "0")


@pytest.fixture
def project(world, shell):
    def make(stack, loosen=False, **wanted):
        gate = {"name": "test", "command": stack.gate, "required": True}
        manifest = stack.manifest(**wanted)
        repo = world.project("app", manifest, [gate], origin=False, setup_command=stack.setup)
        shell(stack.lock(loosen), repo.path)
        repo.commit({name: (repo.path / name).read_text() for name in [*manifest, stack.lockfile]})
        return repo

    return make


@pytest.fixture
def fixing(monkeypatch):
    monkeypatch.setenv("FOUNDRY_SUPPLY_CHAIN_REMEDIATE", "1")


async def test_the_locked_version_is_audited_whatever_is_installed(
    store, world, stack, project, shell, monkeypatch
):
    stack.publish("leaky", "1.0.0", "1.0.2")
    repo = project(stack, leaky="1.0.0")
    repo.write(stack.manifest(leaky="1.0.2"))
    shell(f"{stack.lock(False)}; {stack.setup}", repo.path)
    # Either would have npm report a clean tree.
    monkeypatch.setenv("NODE_ENV", "production")
    monkeypatch.setenv("npm_config_offline", "true")
    scanned = await scan_all(store, world)
    [found] = scanned.projects["app"]["findings"]
    assert GHSA in [found["cve"], *found["aliases"]]
    assert (found["package"], found["version"], found["fix_version"]) == ("leaky", "1.0.0", "1.0.2")
    assert (scanned.outcomes, stack.locked(repo)) == ({}, {"leaky": "1.0.0"})


async def test_the_pins_of_a_requirements_file_are_audited(store, world):
    files = {"api/requirements.txt": "-c pins.txt\nleaky\nloose", "api/pins.txt": "leaky==1.0.0"}
    world.project("app", files, origin=False)
    scan = (await scan_all(store, world)).projects["app"]
    [found] = scan["findings"]
    assert (found["lockfile"], found["fix_version"]) == ("api/pins.txt", "1.0.2")
    assert scan["scan_error"] == "api/requirements.txt: no pinned version to audit for loose"


async def test_a_service_that_is_down_is_not_clean(store, world, stack, project, registry):
    stack.publish("leaky", "1.0.0")
    project(stack, leaky="1.0.0")
    registry.before = lambda request: Reply(status=503)
    scanned = await scan_all(store, world)
    assert scanned.projects["app"]["scan_error"].startswith(stack.lockfile)
    assert "1 project not scanned" in scanned.digest


async def test_a_full_update_lands(store, world, stack, project, fixing):
    stack.publish("leaky", "1.0.0", "1.0.2", "1.3.0")
    repo = project(stack, loosen=True, leaky="1.0.0")
    [outcome] = (await scan_all(store, world)).outcomes.values()
    assert (outcome["status"], outcome["detail"][:11]) == ("applied", "full_update")
    assert stack.locked(repo) == {"leaky": "1.3.0"}
    assert (repo.git("diff", "--name-only", "main~", "main"), is_tidy(repo)) == (
        stack.lockfile,
        True,
    )


@pytest.mark.parametrize("loosen", [False, True], ids=["pinned exactly", "newest breaks a gate"])
async def test_a_pin_lands_where_the_full_update_does_not(
    store, world, stack, project, fixing, loosen
):
    stack.publish("leaky", "1.0.0", "1.0.2")
    if loosen:
        stack.publish("leaky", "1.3.0", code=stack.broken)
    repo = project(stack, loosen, leaky="1.0.0")
    [outcome] = (await scan_all(store, world)).outcomes.values()
    assert outcome["status"] == "applied"
    assert ("failed the gate test" if loosen else "changed nothing") in outcome["detail"]
    assert stack.locked(repo) == {"leaky": "1.0.2"}
    assert repo.subjects()[0] == "chore(deps): bump leaky to 1.0.2 (supply-chain auto-fix)"


async def test_a_fix_that_breaks_a_gate_is_rolled_back(store, world, stack, project, fixing):
    stack.publish("leaky", "1.0.0")
    stack.publish("leaky", "1.0.2", code=stack.broken)
    repo = project(stack, loosen=True, leaky="1.0.0")
    before = repo.tip(), repo.status()
    scanned = await scan_all(store, world)
    assert list(scanned.statuses().values()) == ["rolled_back"]
    assert "### Reverted" in scanned.digest
    assert ((repo.tip(), repo.status()), is_tidy(repo)) == (before, True)


async def test_npm_upgrades_the_package_that_pins_a_vulnerable_one(
    store, world, registry, project, fixing
):
    registry.npm("leaky", "1.0.0", "1.0.2")
    registry.npm("outer", "1.0.0", requires={"leaky": "1.0.0"})
    registry.npm("outer", "1.1.0", requires={"leaky": "1.0.2"})
    node = Node(registry)
    repo = project(node, outer="1.0.0")
    scanned = await scan_all(store, world)
    [found] = scanned.projects["app"]["findings"]
    assert (found["cve"], found["package"], found["fix_package"]) == (GHSA, "leaky", "outer")
    assert node.locked(repo) == {"leaky": "1.0.2", "outer": "1.1.0"}
