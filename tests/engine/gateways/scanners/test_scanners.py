"""Each scanner, against a program that answers as that tool does."""

import json
import shlex

import pytest

from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.git import Repository
from engine.gateways.processes import Processes
from engine.gateways.scanners import (
    cargo_audit,
    dependency_check,
    mix_audit,
    npm_audit,
    osv_scanner,
    pip_audit,
)
from engine.gateways.scanners.common import Scan, ScanError
from engine.gateways.scanners.targets import find_targets
from tests.support.cargo import crate, install

NPM_LOCK = json.dumps(
    {
        "packages": {
            "": {},
            "node_modules/leaky": {"version": "1.0.0"},
            "node_modules/outer": {"version": "2.0.0"},
            "node_modules/outer/node_modules/leaky": {"version": "3.0.0"},
        }
    }
)
UV_LOCK = """
package = [
  {name = "app", version = "1.0", source = {editable = "."}},
  {name = "leaky", version = "1.0", source = {registry = "https://index.example.com"}},
  {name = "leaky", version = "2.0+cpu", source = {registry = "https://index.example.com"}},
]"""
TOOLS = {
    cargo_audit: ("cargo", "Cargo.lock", "", Ecosystem.CARGO),
    dependency_check: ("gradlew", "gradlew", None, Ecosystem.MAVEN),
    mix_audit: ("mix", "mix.lock", '%{"mix_audit": {:hex}}', Ecosystem.HEX),
    npm_audit: ("npm", "package-lock.json", NPM_LOCK, Ecosystem.NPM),
    osv_scanner: ("osv-scanner", "yarn.lock", "", Ecosystem.NPM),
    pip_audit: ("pip-audit", "uv.lock", UV_LOCK, Ecosystem.PYPI),
}
GRADLE_REPORT = "build/reports/dependency-check/dependency-check-report.json"


def prints(report, code=1, into="/dev/stdout"):
    return f"printf '%s\\n' {shlex.quote(json.dumps(report))} >> {into}; exit {code}"


def gradle_writes(report, code=0):
    return f"mkdir -p build/reports/dependency-check; {prints(report, code, GRADLE_REPORT)}"


@pytest.fixture
def scan(tmp_path, monkeypatch):
    async def nothing():
        pass

    async def run(scanner, script):
        tool, name, content, ecosystem = TOOLS[scanner]
        install(tmp_path, tool, f'[ "$1" != deps.get ] || exit 0\n{script}', monkeypatch)
        if content is not None:
            (tmp_path / name).write_text(content)
        processes = Processes(tmp_path / "step", "", nothing)
        site = Scan(tmp_path / name, ecosystem, (), tmp_path / "scratch", processes, "wi_1")
        return [found.to_json() for found in await scanner.audit(site)]

    return run


@pytest.mark.parametrize("scanner", TOOLS, ids=lambda module: module.__name__.split(".")[-1])
@pytest.mark.parametrize(
    "script",
    ["echo no route >&2; exit 1", "echo no route; exit 0", "echo '{}'; echo no route >&2"],
    ids=["fails", "says something else", "answers in another shape"],
)
async def test_no_report_is_never_a_clean_one(scan, scanner, script):
    with pytest.raises(ScanError, match="no route"):
        await scan(scanner, script)


async def test_cargo_takes_the_nearest_patched_line(scan):
    def entry(id_, *patched):
        return {
            "advisory": {"id": id_, "aliases": ["CVE-2026-1"], "cvss": None},
            "versions": {"patched": patched, "unaffected": []},
            "package": {"name": "leaky", "version": "1.0.0"},
        }

    found = [entry("R-1", ">=2.0.1", ">=0.9.1, <1.0.0", "^1.2"), entry("R-2")]
    first, second = await scan(cargo_audit, prints({"vulnerabilities": {"list": found}}))
    assert (first["fix_version"], first["aliases"]) == ("1.2.0", ["CVE-2026-1"])
    assert "fix_version" not in second


async def test_pip_audit_is_given_every_locked_version_and_no_local_package(scan, tmp_path):
    vuln = {"id": "PYSEC-1", "fix_versions": ["0.9", "1.1rc1", "1.2"], "aliases": ["CVE-1"]}
    report = {"dependencies": [{"name": "leaky", "version": "1.0", "vulns": [vuln]}], "fixes": []}
    found = await scan(pip_audit, f'for last; do :; done; cat "$last" >> asked; {prints(report)}')
    assert (tmp_path / "asked").read_text() == "leaky==1.0\nleaky==2.0\n"
    assert (found[0]["cve"], found[0]["fix_version"]) == ("PYSEC-1", "1.2")


async def test_pip_audit_skipping_everything_is_no_scan(scan):
    report = {"dependencies": [{"name": "leaky", "skip_reason": "not found"}]}
    with pytest.raises(ScanError, match="skipped every package: not found"):
        await scan(pip_audit, prints(report, 0))


@pytest.mark.parametrize(
    ("available", "fix"),
    [
        (False, {}),
        (True, {"fix_version": "1.0.2", "fix_command": "npm audit fix"}),
        (
            {"name": "outer", "version": "3.0.0", "isSemVerMajor": True},
            {
                "fix_version": "3.0.0",
                "fix_package": "outer",
                "fix_package_version": "2.0.0",
                "fix_command": "npm audit fix --force",
            },
        ),
    ],
)
async def test_npm_names_the_advisory_and_not_the_packages_above_it(scan, available, fix):
    url = "https://example.com/advisories/GHSA-aaaa-bbbb-cccc"
    advisory = {"source": 1001, "url": url, "severity": "high", "range": "<1.0.2"}
    vulnerable = {
        "leaky": {"name": "leaky", "via": [advisory], "fixAvailable": available},
        "outer": {"name": "outer", "via": ["leaky"], "fixAvailable": available},
    }
    assert await scan(npm_audit, prints({"vulnerabilities": vulnerable})) == [
        {
            "cve": "GHSA-aaaa-bbbb-cccc",
            "aliases": ["1001"],
            "package": "leaky",
            "version": "1.0.0",
            "severity": "high",
            "vulnerable_range": "<1.0.2",
            **fix,
        }
    ]


async def test_osv_records_of_one_advisory_are_one_finding(scan):
    def affected(name, *fixed):
        events = [{"introduced": "0"}, *({"fixed": version} for version in fixed)]
        return {"package": {"name": name}, "ranges": [{"type": "SEMVER", "events": events}]}

    records = [
        {"id": "CVE-1", "affected": [affected("leaky", "1.0.2"), affected("other", "1.0.1")]},
        {
            "id": "GHSA-1",
            "affected": [affected("leaky", "0.9.1", "1.0.3")],
            "database_specific": {"severity": "HIGH"},
        },
    ]
    package = {
        "package": {"name": "leaky", "version": "1.0.0", "ecosystem": "npm"},
        "vulnerabilities": records,
        "groups": [{"ids": ["CVE-1", "GHSA-1"], "max_severity": "7.5"}],
    }
    [found] = await scan(osv_scanner, prints({"results": [{"packages": [package]}]}))
    assert (found["cve"], found["aliases"]) == ("CVE-1", ["GHSA-1"])
    assert (found["fix_version"], found["severity"]) == ("1.0.3", "high")


@pytest.mark.parametrize("code", [127, 128])
async def test_osv_with_an_empty_report_and_an_error_code_is_no_scan(scan, code):
    with pytest.raises(ScanError, match=f"exited {code}"):
        await scan(osv_scanner, prints({"results": []}, code))


async def test_mix_report_is_found_after_the_compilers_output(scan):
    advisory = {"id": "GHSA-1", "severity": "high", "first_patched_versions": [None, "1.4.9"]}
    entry = {"advisory": advisory, "dependency": {"package": "plug", "version": "1.4.0"}}
    report = prints({"pass": False, "vulnerabilities": [entry]})
    [found] = await scan(mix_audit, f"echo '==> jason'; echo 'Compiling 10 files'; {report}")
    assert (found["package"], found["fix_version"]) == ("plug", "1.4.9")


async def test_mix_passing_for_want_of_advisories_is_no_scan(scan):
    report = prints({"pass": True, "vulnerabilities": []}, 0)
    with pytest.raises(ScanError, match="without its advisories"):
        await scan(mix_audit, f"echo 'fatal: unable to access' >&2; {report}")


async def test_dependency_check_findings_may_fail_the_build(scan):
    jar = {
        "fileName": "leaky-1.0.jar",
        "packages": [{"id": "pkg:maven/com.example/leaky@1.0"}],
        "vulnerabilities": [{"source": "NVD", "name": "CVE-1", "severity": "HIGH"}],
        "suppressedVulnerabilities": [{"name": "CVE-2"}],
    }
    assert await scan(dependency_check, gradle_writes({"dependencies": [jar]}, code=1)) == [
        {"cve": "CVE-1", "package": "com.example:leaky", "severity": "high", "version": "1.0"}
    ]


async def test_dependency_check_that_met_an_exception_is_no_scan(scan):
    info = {"analysisExceptions": [{"exception": {"message": "no NVD data"}}]}
    with pytest.raises(ScanError, match="no NVD data"):
        await scan(dependency_check, gradle_writes({"scanInfo": info, "dependencies": []}))


async def test_an_old_dependency_check_report_does_not_count(scan, tmp_path):
    (tmp_path / GRADLE_REPORT).parent.mkdir(parents=True)
    (tmp_path / GRADLE_REPORT).write_text('{"dependencies": []}')
    with pytest.raises(ScanError, match="without a JSON report"):
        await scan(dependency_check, "true")


NEEDS = '{"dependencies": {"leaky": "^1.0.0"}}'
NO_LOCK = "no lockfile that Foundry can audit"


@pytest.mark.parametrize(
    ("files", "targets", "gaps"),
    [
        ({}, [], []),
        ({"package.json": "{}"}, [], [f"package.json: {NO_LOCK}"]),
        ({"site/Gemfile": "", **crate()}, ["Cargo.lock"], [f"site/Gemfile: {NO_LOCK}"]),
        (
            {"svc/go.mod": "require example.com/a v1.0.0", "api/requirements.txt": "a==1\nb>=2"},
            ["svc/go.mod", "api/requirements.txt"],
            ["api/requirements.txt: no pinned version to audit for b"],
        ),
        (
            {"pyproject.toml": 'project.dynamic = ["dependencies"]', "requirements.txt": "a==1"},
            ["requirements.txt"],
            [f"pyproject.toml: {NO_LOCK}"],
        ),
        ({"pyproject.toml": "[tool.ruff]", **crate("a/b/")}, ["a/b/Cargo.lock"], []),
        (
            {**crate("target/"), **crate("vendor/x/"), "vendor/y/mix.lock": ""},
            ["vendor/y/mix.lock"],
            [],
        ),
        (
            {"package.json": '{"workspaces": ["web"]}', "yarn.lock": ""}
            | {"web/package.json": NEEDS, "stray/package.json": NEEDS},
            ["yarn.lock"],
            [
                f"stray/package.json: {NO_LOCK}",
                "web/package.json: no pinned version to audit for leaky",
            ],
        ),
        ({"build.gradle.kts": "", "gradlew": ""}, ["gradlew"], []),
        (
            {"package.json": NEEDS, "bun.lockb": ""},
            [],
            ["package.json: bun.lockb is binary; save it as bun.lock"],
        ),
    ],
)
async def test_scanners_are_chosen_by_lockfile(world, files, targets, gaps):
    repo = world.repository("app", files, origin=False)
    found = await find_targets(await Repository.open(world.home, repo.path), repo.tip())
    assert ([each.lockfile for each in found.targets], found.gaps) == (targets, gaps)
