"""Whatever lists dependencies is read or named, and never passes for empty."""

import pytest

from engine.formations.dependencies.updates.classification import Classification
from engine.gateways.ecosystems.discovery import inventory_at
from engine.gateways.git import Repository
from engine.gateways.scanners.targets import find_targets
from stores.reports.advisories import ProjectScan, SupplyChainRemediated
from tests.support.dependencies import locked, reasons, stock
from tests.support.manifests import npm_project


@pytest.mark.parametrize(
    "path",
    ["requirements.pip", "requirements/py3/base.txt", "Requirements.txt", "ci-requirements-3.txt"],
)
def test_requirements_are_read_under_their_other_names(path):
    assert locked(stock({path: "a==1"})) == {"a": ("1", "==1")}


@pytest.mark.parametrize(
    "path",
    [
        *("constraints.txt", "pylock.toml", "requirements-dev.lock", "environment-dev.yml"),
        *("gradle/test.versions.toml", "bower.json", "yarn.lock", "App/Package.resolved"),
        "lib/setup.py",
    ],
)
def test_a_file_that_nothing_reads_is_named(path):
    assert list(reasons(stock({path: "from setuptools import setup"}))) == [path]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("-e git+git@example.com:a/b.git#egg=b", ["b"]),
        ("wheels/b-1-py3-none-any.whl", ["b-1-py3-none-any.whl"]),
        ("b @ file:///srv/b-1.tar.gz", ["b"]),
        ("--requirem more.txt", ["--requirem"]),
        ("-r", ["-r"]),
        ("--only-binary :all:\n-e libs/own\n-e file:///srv/own", []),
    ],
)
def test_no_line_that_brings_in_a_package_is_dropped(line, named):
    assert list(reasons(stock({"requirements.txt": line}))) == named


def test_a_pyproject_that_only_configures_tools_does_not_speak_for_setup_py():
    files = {"uv.lock": "", "setup.py": "setup(install_requires=['a'])"}
    assert list(reasons(stock(files | {"pyproject.toml": "[tool.ruff]"}))) == ["setup.py"]
    assert reasons(stock(files | {"pyproject.toml": "[project]"})) == {}


def test_submodules_and_other_tools_lists_are_named():
    found = stock(
        {
            ".gitmodules": '[submodule "x"]\r\n\tpath = libs/x\r\n',
            "a/pyproject.toml": 'tool.hatch.envs.test.dependencies = ["a"]',
            "b/pyproject.toml": 'tool.hatch.envs.test.installer = "uv"',
        }
    )
    assert {it.path: it.reason for it in found.skipped} == {
        "libs/x/": "a submodule, which is another repository",
        "a/pyproject.toml": "its tool.hatch.envs.*.dependencies went unread",
    }


def test_a_project_with_only_vendored_manifests_is_not_said_to_have_none():
    found = Classification(commit="0", vendored=("vendor/a/go.mod",))
    assert found.tally == "nothing classified, 1 vendored"


def test_a_scan_that_skipped_everything_is_not_called_clean():
    skipped = stock({"build/requirements.txt": "a==1"}).skipped
    scan = ProjectScan(project="app", stack="python", no_manifests=True, skipped=skipped)
    assert scan.summary == "nothing scanned; skipped: build/requirements.txt"
    digest = SupplyChainRemediated(projects=(scan,))
    assert digest.triage == "Nothing found, with 1 project not scanned."


async def test_the_scan_names_what_it_does_not_audit_and_nothing_that_it_does(world, home):
    files = npm_project(a=("^1", "1.0.0")) | npm_project("vendor/locked/", a=("^1", "1.0.0"))
    repo = world.repository("app", files, origin=False)
    (repo.path / "dev-requirements.txt").symlink_to("generated/pins")
    repo.git("add", "dev-requirements.txt")
    repo.commit({"yarn.lock": "", "third_party/a/go.mod": "", "third_party/b/go.mod": ""})
    repo.commit({"stale/pyproject.toml": 'project.dependencies = ["b"]', "stale/uv.lock": ""})
    repository = await Repository.open(home, repo.path)

    found = await find_targets(repository, repo.tip())

    assert reasons(await inventory_at(repository, repo.tip())) == {
        "b": "it is declared but not in the lockfile",
        "yarn.lock": "package-lock.json is read instead",
        "dev-requirements.txt": "it links to a file that is not committed",
    }
    assert found.gaps == [
        "dev-requirements.txt: no lockfile that Foundry can audit",
        "stale/pyproject.toml: no pinned version to audit for b",
    ]
    assert ([it.path for it in found.skipped], found.usual_gaps) == (["third_party/"], [])
