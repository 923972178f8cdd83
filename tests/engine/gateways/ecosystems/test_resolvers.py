"""Offering only what the package manager would take. tests/ecosystems asks the real ones too."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from stores import times
from tests.support.manifests import npm_project, uv_project
from tests.support.package_registry import Reply
from tests.support.repo import Repo

AGED, EVERY = ["1.1.0"], ["1.1.0", "1.2.0"]
A_WEEK_AGO = times.today() - timedelta(days=7)
NEEDS = {"package.json": json.dumps({"dependencies": {"a": "^1"}})}
PNPM = NEEDS | {
    "pnpm-lock.yaml": "lockfileVersion: '9.0'\ndependencies: {a: {specifier: ^1, version: 1.0.0}}"
}
BUN_LOCK = {"workspaces": {"": {"dependencies": {"a": "^1"}}}, "packages": {"a": ["a@1.0.0"]}}
BUN = NEEDS | {"bun.lock": json.dumps(BUN_LOCK)}
NPM_EXEMPT = "min-release-age=3\nmin-release-age-exclude[]=a*\nmin-release-age-exclude[]=b"
PNPM_EXEMPT = "minimumReleaseAge: 99999\nminimumReleaseAgeExclude: [a@1.1.0]"
NPM = npm_project(a=("^1", "1.0.0"))


def yarn(lock_format=8):
    entry = '"a@npm:^1":\n  version: 1.0.0\n  resolution: "a@npm:1.0.0"\n'
    return NEEDS | {"yarn.lock": f"__metadata:\n  version: {lock_format}\n{entry}"}


@pytest.fixture(autouse=True)
def published(registry):
    for publish in (registry.python, registry.npm):
        publish("a", "1.0.0", "1.1.0", age=30)
        publish("a", "1.2.0", age=0.5)


@pytest.mark.parametrize(
    ("python", "newer"),
    [(">=3.9", [*EVERY, "1.3.0"]), (">=3.9,<3.10", EVERY), ("==3.9.*", EVERY)],
)
async def test_uv_forks_for_any_python_that_the_project_admits(registry, ask, python, newer):
    registry.python("a", "1.3.0", python=">=3.10")
    assert await ask(uv_project(f"{registry.url}/simple", python, a=("", "1.0.0"))) == {"a": newer}


@pytest.mark.parametrize(
    ("settings", "newer"),
    [
        (f'exclude-newer = "{A_WEEK_AGO}"', AGED),
        (f'exclude-newer = "{A_WEEK_AGO}T00:00:00Z"', AGED),
        ('exclude-newer = "1 week"', AGED),
        ('exclude-newer = "P5W"', []),
        ('exclude-newer = "PT5M"', EVERY),
        ('exclude-newer = "3 days"\nexclude-newer-package = {A = false}', EVERY),
        ('exclude-newer-package = {a = "24 hours"}', AGED),
        ('exclude-newer = "1 month"', "exclude-newer is '1 month', which is not a length of time"),
    ],
)
async def test_uv_leaves_what_is_newer_than_its_cutoff(registry, ask, settings, newer):
    files = uv_project(f"{registry.url}/simple", a=("", "1.0.0"))
    files["pyproject.toml"] += f"[tool.uv]\n{settings}"
    assert await ask(files) == {"a": newer}


async def test_a_cutoff_without_dates_leaves_nothing_looking_current(registry, ask, monkeypatch):
    monkeypatch.setenv("UV_EXCLUDE_NEWER", "7 days")
    registry.routes["/simple/a/"] = Reply('<a href="a-1.0.tar.gz"></a><a href="a-1.1.tar.gz"></a>')
    found = await ask(uv_project(f"{registry.url}/simple", a=("", "1.0")))
    assert "its registry gives no dates" in found["a"]


@pytest.mark.parametrize(
    ("files", "newer"),
    [
        (NPM | {".npmrc": "min-release-age=3"}, AGED),
        (NPM | {".npmrc": f"min-release-age=90\nbefore={A_WEEK_AGO}"}, AGED),
        (NPM | {".npmrc": NPM_EXEMPT}, EVERY),
        (NPM | {".npmrc": "minimum-release-age=4320"}, EVERY),
        (PNPM | {".npmrc": "minimum-release-age=4320"}, AGED),
        (PNPM | {"pnpm-workspace.yaml": "minimumReleaseAge: 60"}, EVERY),
        (PNPM | {"pnpm-workspace.yaml": PNPM_EXEMPT}, AGED),
        (BUN | {"bunfig.toml": "install.minimumReleaseAge = 259200"}, AGED),
        (yarn(), EVERY),
        (yarn(lock_format=10), AGED),
        (yarn() | {".yarnrc.yml": "npmMinimalAgeGate: 3d"}, AGED),
        (yarn() | {".yarnrc.yml": "npmMinimalAgeGate: 3d\nnpmPreapprovedPackages: [a]"}, EVERY),
    ],
)
async def test_each_of_nodes_package_managers_waits_by_its_own_setting(registry, ask, files, newer):
    short = Reply(registry.routes["/npm/a"].body | {"time": {}})
    registry.before = lambda request: "install-v1" in request.headers["accept"] and short
    await ask(NPM)  # The short page is now in the cache, and has no dates.
    assert await ask(files) == {"a": newer}


async def test_current_yarn_has_its_own_registry_and_token(registry, ask, monkeypatch):
    monkeypatch.delenv("YARN_NPM_REGISTRY_SERVER")
    monkeypatch.setenv("npm_config_registry", f"{registry.url}/unused")
    login = f'npmRegistries:\n  "{registry.url}/npm":\n    npmAuthToken: "${{ABSENT:-t0ken}}"'
    Repo(Path.home()).write({".yarnrc.yml": login})
    files = yarn() | {".yarnrc.yml": f"npmRegistryServer: {registry.url}/npm"}
    assert await ask(files) == {"a": EVERY}
    assert registry.requests[0].headers["authorization"] == "Bearer t0ken"


async def test_without_go_its_modules_are_not_classified(ask, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    found = await ask({"go.mod": "require example.com/a v1.0.0"})
    assert found == {"example.com/a": "go is not on the engine's PATH"}
