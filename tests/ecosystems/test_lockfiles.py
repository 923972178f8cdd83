"""Workspaces, as the real package managers lock them."""

import json
import sys

import pytest

pytestmark = pytest.mark.ecosystems

NODE = {
    "package.json": json.dumps({"workspaces": ["libs/*"], "devDependencies": {"left": "^1.0.0"}}),
    "libs/one/package.json": json.dumps(
        {"name": "one", "version": "1.0.0", "dependencies": {"right": "~1.0.0"}}
    ),
}
PROJECT = '[project]\nname = "{}"\nversion = "1"\nrequires-python = ">=3.11"\n'
PYTHON = {
    "pyproject.toml": PROJECT.format("app")
    + '[dependency-groups]\ndev = ["left>=1,<2"]\n[tool.uv.workspace]\nmembers = ["libs/*"]\n',
    "libs/one/pyproject.toml": PROJECT.format("one") + 'dependencies = ["right~=1.0.0"]\n',
}


@pytest.mark.parametrize(
    ("files", "command", "lockfile"),
    [
        (PYTHON, f"uv lock --python {sys.executable}", "uv.lock"),
        (NODE, "npm install --package-lock-only", "package-lock.json"),
        (
            NODE | {"pnpm-workspace.yaml": "packages: [libs/*]\n"},
            "pnpm install --lockfile-only",
            "pnpm-lock.yaml",
        ),
    ],
    ids=["uv", "npm", "pnpm"],
)
def test_every_member_is_classified(world, registry, shell, files, command, lockfile):
    def publish(*versions):
        for name in ("left", "right"):
            registry.python(name, *versions, requires=["deep"])
            registry.npm(name, *versions, requires={"deep": "*"})
        registry.python("deep", *versions)
        registry.npm("deep", *versions)

    repo = world.project("app", files)
    publish("1.0.0")
    shell(command, repo.path)
    repo.publish({lockfile: (repo.path / lockfile).read_text()})
    publish("1.0.1", "1.1.0", "2.0.0")

    found = world.foundry("deps", "app", "--json").json["classification"]

    assert found["unclassified"] == []
    assert {
        it["package"]: (it["current"], it["in_range"], it["non_major"], it["major"])
        for it in found["outdated"]
    } == {
        "left": ("1.0.0", "1.1.0", "1.1.0", "2.0.0"),
        "right": ("1.0.0", "1.0.1", "1.1.0", "2.0.0"),
    }
