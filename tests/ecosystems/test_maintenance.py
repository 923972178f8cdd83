"""A night's maintenance, in which a scripted agent follows its brief with the real tools."""

import json
import sys
import tomllib
from dataclasses import dataclass

import pytest

from tests.support.dependencies import section
from tests.support.iteration import SUMMARY
from tests.support.manifests import holds_file
from tests.support.repo import gates_file
from tests.support.world import COMPLETE

pytestmark = pytest.mark.ecosystems

# It knows no package and no version but those in its prompt.
AGENT = r"""
prompt="$scripts/$FOUNDRY_WORK_ITEM.execution.prompt"
sed -n -e '/^For information only/q' \
    -e 's/^- \([^ ]*\) [^ ]* → \([^ ]*\) .*lockfile only.*/lock \1 \2/p' \
    -e 's/^- \([^ ]*\) [^ ]* → \([^ ]*\) .*constraint edit.*/edit \1 \2/p' \
    -e 's/^Upgrade \([^ ]*\) from [^ ]* to \([^ ]*\) in .*/edit \1 \2/p' "$prompt" |
    while read -r move; do $move || exit 1; done
"""


@dataclass
class Tool:
    manifest: str
    lockfile: str
    files: dict
    first_lock: str
    moves: str
    """The shell functions `lock` and `edit`, each given a package and a version."""
    blanket_upgrade: str
    gate: str
    """Fails unless the lockfile agrees with the manifest, and what it locks can be loaded."""

    def locked(self, repo):
        text = repo.show(self.lockfile)
        if self.lockfile == "package-lock.json":
            packages = json.loads(text)["packages"].items()
            return {path.split("/")[-1]: it["version"] for path, it in packages if path}
        packages = tomllib.loads(text)["package"]
        return {it["name"]: it["version"] for it in packages if it["name"] != "app"}


PACKAGE_JSON = {
    "package.json": json.dumps(
        {
            "dependencies": {
                "free": "^1.0.0",
                "tight": "~1.0.0",
                "held": "^1.0.0",
                "major": "^1.0.0",
            }
        },
        indent=2,
    )
}
LOADS_IN_NODE = """node -e '["free", "tight", "held", "major"].forEach(name => require(name))'"""


TOOLS = {
    "uv": Tool(
        "pyproject.toml",
        "uv.lock",
        {
            "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
            'dependencies = ["free>=1,<2", "tight~=1.0.0", "held>=1,<2", "major>=1,<2"]\n'
        },
        first_lock="uv lock",
        moves='lock() { uv lock --upgrade-package "$1<=$2"; }\n'
        'edit() { uv add --no-sync "$1~=$2"; }',
        blanket_upgrade="uv lock --upgrade",
        gate="uv run --locked python -c 'import free, tight, held, major'",
    ),
    "npm": Tool(
        "package.json",
        "package-lock.json",
        PACKAGE_JSON,
        first_lock="npm install --package-lock-only",
        moves='edit() { npm install "$1@$2"; }\nlock() { cp package.json "$scripts/manifest";'
        ' edit "$@"; cp "$scripts/manifest" package.json; npm install; }',
        blanket_upgrade="npm update",
        gate=f"npm ci && {LOADS_IN_NODE}",
    ),
}


def publish(registry, name, *versions):
    registry.python(name, *versions)
    registry.npm(name, *versions)


@pytest.fixture(params=TOOLS)
def tool(request, monkeypatch):
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    return TOOLS[request.param]


@pytest.fixture
def repo(world, registry, tool, shell):
    """Locked when everything was at 1.0.0."""
    for name in ("free", "tight", "held", "major"):
        publish(registry, name, "1.0.0")
    files = tool.files | holds_file({"package": "held", "max": "1.0", "reason": "1.1 is broken"})
    files |= gates_file({"name": "loads", "command": tool.gate, "required": True})
    files[".gitignore"] = ".venv\nnode_modules\n"
    made = world.project("app", files, actions={"maintain": True})
    shell(tool.first_lock, made.path)
    made.publish({tool.lockfile: (made.path / tool.lockfile).read_text()})
    publish(registry, "free", "1.0.1", "1.4.0")
    publish(registry, "tight", "1.0.3", "1.2.0")
    publish(registry, "held", "1.1.0", "2.0.0")
    publish(registry, "major", "2.0.0")
    world.agent(f"{tool.moves}\n{AGENT}", COMPLETE, summary=SUMMARY)
    return made


def night(world, policy, code=0):
    world.register("app", update_policy=policy)
    summary = world.foundry("run", "--json", code=code).json["markdown"]
    world.quiet()
    return summary


def test_the_patch_policy_moves_only_the_lockfile(world, repo, tool):
    summary = night(world, "patch")
    assert tool.locked(repo) == {
        "free": "1.4.0",
        "tight": "1.0.3",
        "held": "1.0.0",
        "major": "1.0.0",
    }
    assert repo.git("diff", "--name-only", "main^", "main") == tool.lockfile
    assert "| app | patch | 1 patch, 1 minor | 1 | 1 | 1 proposed | none |" in summary
    assert world.calls() == ["execution", "summary"]


def test_a_major_becomes_a_task_of_its_own_and_a_held_package_stays(world, repo, tool):
    summary = night(world, "major")
    assert "| app | major | 2 minor | 0 | 1 | 1 dispatched | none |" in summary
    assert tool.locked(repo) == {
        "free": "1.4.0",
        "tight": "1.2.0",
        "held": "1.0.0",
        "major": "2.0.0",
    }
    items = {it["kind"]: it for it in map(world.item, world.query("SELECT id FROM items"))}
    upgrade = items["major_upgrade"]
    assert upgrade["objective"].startswith("Upgrade major from 1.0.0 to 2.0.0 in app:")
    assert world.calls(upgrade["id"]) == ["execution", "review"]
    commits = [items["maintenance"]["landed_commit"], upgrade["landed_commit"]]
    assert commits == [repo.tip("main^"), repo.tip()]
    left = world.foundry("deps", "app", "--json").json
    assert [it["package"] for it in left["classification"]["outdated"]] == ["held"]


def test_a_blanket_upgrade_passes_the_gates_and_still_does_not_land(world, repo, tool):
    world.agent(tool.blanket_upgrade)
    before = repo.tip()
    summary = night(world, "minor", code=3)
    assert repo.tip() == before
    assert all(it["payload"]["all_passed"] for it in world.events("gate_verification_completed"))
    assert section(summary, "Applied beyond the brief") == (
        f"- app: held moved to 1.1.0, past its hold at 1.0 ({tool.manifest}); not on trunk"
    )
