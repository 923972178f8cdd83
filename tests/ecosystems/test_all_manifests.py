"""A night in which real pip, both Yarns and go each make an update, as its brief tells them to."""

import json

import pytest

from tests.support.dependencies import section
from tests.support.iteration import SUMMARY
from tests.support.world import COMPLETE

pytestmark = pytest.mark.ecosystems

NODE = json.dumps({"private": True, "dependencies": {"left": "^1.0.0"}}, indent=2) + "\n"
FILES = {
    "api/requirements.txt": "-c pins.txt\nleft\n",
    "api/pins.txt": "left==1.0.0\n",
    "classic/package.json": NODE,
    "classic/.yarnrc": "disable-self-update-check true\n",
    "current/package.json": NODE,
    "current/yarn.lock": "",
    "current/.yarnrc.yml": "unsafeHttpWhitelist: [127.0.0.1]\nenableTelemetry: false\n"
    "enableImmutableInstalls: false\nnodeLinker: node-modules\n",
    "svc/go.mod": "module example.com/svc\n\ngo 1.24\n",
    "svc/main.go": 'package main\n\nimport _ "example.com/left"\n',
    ".gitignore": "node_modules\n.yarn\n",
}
FIRST_LOCK = """
(cd classic; yarn-classic install); (cd current; yarn-current install); (cd svc; go mod tidy)
"""
# It knows no package and no version but those in its prompt.
AGENT = r"""
set -e
api() {
    pip install --quiet --target "$scripts/site" "$1==$2"
    pip freeze --path "$scripts/site" > pins.txt
    pip install --dry-run -r requirements.txt
}
classic() {
    cp package.json "$scripts/manifest"; yarn-classic upgrade "$1@$2"
    cp "$scripts/manifest" package.json
    sed -i.old "s/^$1@$2:/$1@^1.0.0:/" yarn.lock; rm yarn.lock.old; yarn-classic install
}
current() { yarn-current up --recursive "$1"; }
svc() { go get "$1@$2"; go mod tidy; }
sed -n -e '/^For information only/q' \
    -e 's,^- \([^ ]*\) [^ ]* → \([^ ]*\) in \([a-z]*\)/.*,\3 \1 \2,p' \
    "$scripts/$FOUNDRY_WORK_ITEM.execution.prompt" |
    while read -r folder move; do (cd "$folder"; $folder $move </dev/null >&2); done
"""
GATE = "(cd classic && yarn-classic install --frozen-lockfile) && cd svc && go mod tidy -diff"


def test_each_is_updated_with_its_own_tool(world, registry, shell, tmp_path, monkeypatch):
    # As root, classic Yarn would otherwise keep a cache outside the home.
    monkeypatch.setenv("YARN_CACHE_FOLDER", str(tmp_path / "yarn"))

    def publish(*versions):
        registry.python("left", *versions)
        registry.npm("left", *versions)
        registry.go("example.com/left", *(f"v{it}" for it in versions))

    publish("1.0.0")
    gates = [{"name": "locked", "command": GATE, "required": True}]
    repo = world.project("app", FILES, gates, actions={"maintain": True}, all_manifests=True)
    shell(FIRST_LOCK, repo.path)
    written = ("classic/yarn.lock", "current/yarn.lock", "svc/go.mod", "svc/go.sum")
    repo.publish({path: (repo.path / path).read_text() for path in written})
    publish("1.1.0")
    world.agent(AGENT, COMPLETE, summary=SUMMARY)

    summary = world.foundry("run", "--json").json["markdown"]
    world.quiet()

    assert sorted(section(summary, "app").splitlines()) == [
        "- Applied: example.com/left v1.0.0 → v1.1.0 (svc/go.mod), minor, constraint edit",
        "- Applied: left 1.0.0 → 1.1.0 (api/pins.txt), minor, constraint edit",
        "- Applied: left 1.0.0 → 1.1.0 (classic/package.json), minor, lockfile only",
        "- Applied: left 1.0.0 → 1.1.0 (current/package.json), minor, lockfile only",
    ]
    changed = repo.git("diff", "--name-only", "main^", "main").split()
    assert changed == ["api/pins.txt", *written]
    assert all("1.1.0" in repo.show(path) for path in changed)
