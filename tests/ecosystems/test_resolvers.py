"""What Foundry proposes is what the real resolver then locks."""

import json
import sys

import pytest

from engine.gateways.ecosystems.published import look_up
from tests.support.dependencies import locked, stock

pytestmark = pytest.mark.ecosystems

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n'
PYTHON = PROJECT + 'dependencies = ["left"]\n'
NODE = {"package.json": json.dumps({"dependencies": {"left": "^1.0.0"}})}
UV = f"uv lock --python {sys.executable} --no-cache"
UV_UPGRADE = f"{UV} --upgrade-package 'left<=1.2.0'"
COMPILE = f"uv pip compile --python {sys.executable} --no-cache requirements.in -o requirements.txt"
NPM = "npm {} --package-lock-only --prefer-online"
PNPM = "pnpm {} --lockfile-only --cache-dir $(mktemp -d -p ~)"
WEEK = '[tool.uv]\nexclude-newer = "7 days"'


def stock_of(folder):
    return stock({it.name: it.read_bytes() for it in folder.iterdir() if it.is_file()})


@pytest.mark.parametrize(
    ("files", "first", "upgrade", "taken"),
    [
        ({"pyproject.toml": PYTHON}, UV, UV_UPGRADE, "1.2.0"),
        (
            {"pyproject.toml": PYTHON + '[tool.uv]\nfork-strategy = "fewest"'},
            UV,
            UV_UPGRADE,
            "1.1.0",
        ),
        ({"pyproject.toml": PYTHON + WEEK}, UV, UV_UPGRADE, "1.1.0"),
        ({"requirements.in": "left", "pyproject.toml": WEEK}, COMPILE, f"{COMPILE} -U", "1.1.0"),
        (
            NODE | {".npmrc": "min-release-age=7"},
            NPM.format("install"),
            NPM.format("update"),
            "1.1.0",
        ),
        (
            NODE | {"pnpm-workspace.yaml": "minimumReleaseAge: 10080"},
            PNPM.format("install"),
            PNPM.format("update"),
            "1.1.0",
        ),
    ],
    ids=["uv forks", "uv fewest", "uv waits", "uv pip waits", "npm waits", "pnpm waits"],
)
async def test_the_newest_offered_is_the_one_taken(
    registry, shell, tmp_path, files, first, upgrade, taken
):
    (folder := tmp_path / "app").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    registry.python("left", "1.0.0")
    registry.npm("left", "1.0.0")
    shell(first, folder)
    registry.python("left", "1.1.0")
    registry.python("left", "1.2.0", python=">=3.10", age=2)
    registry.npm("left", "1.1.0")
    registry.npm("left", "1.2.0", age=2)

    [published] = (await look_up(stock_of(folder), tmp_path / "cache")).values()
    shell(upgrade, folder)

    assert published.newer[-1] == locked(stock_of(folder))["left"][0] == taken


async def test_go_is_asked_about_retractions_exclusions_and_later_majors(registry, tmp_path):
    registry.go("example.com/a", "v1.0.0", "v1.1.0", "v1.2.0", "v1.3.0", "v1.5.0-rc.1")
    registry.go("example.com/a", "v1.4.0", directives="retract v1.0.0\nretract v1.2.0\n")
    registry.go("example.com/a/v2", "v2.0.0")
    registry.go("example.com/a/v3", "v3.0.0", "v3.1.0")
    required = "require example.com/a v1.0.0\nrequire example.com/gone v1.0.0\n"

    found = stock({"go.mod": f"{required}exclude example.com/a v1.3.0"})
    known, gone = (await look_up(found, tmp_path / "cache")).values()

    assert (known.newer, known.withdrawn) == (("v1.1.0", "v1.4.0", "v2.0.0", "v3.1.0"), True)
    assert gone.unknown == "go finds no such module or version"
