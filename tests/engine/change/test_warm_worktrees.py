"""Reusing a finished worktree: what is kept, what never is, and what becomes of the pool."""

import json
import subprocess
from pathlib import Path

import pytest

from engine.change.worktree import pool
from tests.support.waiting import until
from tests.support.world import COMPLETE, DEFECT, WRITES_A_FILE

FILES = {
    ".gitignore": "node_modules\ntarget\n.env\n*.log\ndist\n",
    "package-lock.json": "1",
    "src/a.txt": "a",
    "src/b.txt": "b",
    "docs/c.txt": "c",
}
INSTALLS = (
    "mkdir -p node_modules/lib target/debug; echo 'exit 1' > node_modules/lib/check.sh;"
    " cp package-lock.json node_modules/.notes; echo built > target/debug/app"
)
LOOKS = """{
find . -path ./.git -prune -o -type f -exec cksum {} + | sort -k3
find . -path ./.git -prune -o -exec ls -ld {} + | awk '{print $1, $NF}' | sort -k2
git status --porcelain; git ls-files -v; git reflog --format=%gs | grep -c mess
git config --get leaked.setting; git for-each-ref refs/worktree
} > "$scripts/view"; true"""
MAKES_A_MESS = """
mkdir -p .foundry src/empty node_modules/extra/__pycache__; echo x > .foundry/notes; echo x > a.log
echo x > node_modules/extra/__pycache__/x.pyc; echo x > node_modules/.notes
rm target/debug/app; echo x > target/debug/other; chmod 700 docs
git update-index --assume-unchanged src/a.txt; touch -r src/a.txt a.log; printf z > src/a.txt
touch -r a.log src/a.txt; git update-ref -m mess HEAD HEAD; git update-ref refs/worktree/x HEAD
git checkout -q --detach; git commit -q --allow-empty -m mess
"""


class Warm:
    def __init__(self, world, setup=INSTALLS, **entry):
        self.world, self._count = world, world.root / "setups"
        entry = {"warm": ["**/node_modules", "target/"]} | entry
        self.repo = world.project(
            "app", FILES, origin=False, setup_command=f"echo >> {self._count}; {setup}", **entry
        )

    @property
    def setups(self):
        return len(self._count.read_text())

    @property
    def slots(self):
        self.world.quiet()
        return [slot.state for slot in pool.every_slot(self.world.home)]

    def task(self, script=WRITES_A_FILE, review=COMPLETE, code=0):
        self.world.agent(script, review)
        return self.world.task(code=code)

    def view(self):
        """Everything that an agent finds on arrival. Trunk does not move."""
        self.task(f"{LOOKS}; {WRITES_A_FILE}", DEFECT, code=3)
        return (self.world.scripts / "view").read_text()


@pytest.fixture
def warm(world):
    return Warm(world)


@pytest.mark.parametrize("folders", [[], ["node_modules", "target"]], ids=["fresh", "warm"])
def test_every_lease_gives_the_base_as_setup_left_it_and_takes_it_all_back(world, folders):
    warm = Warm(world, warm=folders)
    first = warm.view()
    messy = warm.task(MAKES_A_MESS, DEFECT, code=3)

    assert warm.view() == first
    assert "./node_modules/lib/check.sh" in first
    assert warm.setups == (1 if folders else 3)
    assert warm.slots == (["idle"] if folders else [])
    assert messy["worktree_removed"]
    assert not Path(messy["worktree"]).exists()
    assert warm.repo.worktrees() == []


def test_the_path_and_the_untouched_files_stay_while_trunk_moves_on(world, warm):
    note = 'echo "$PWD $(ls -i src/b.txt) $(cat src/a.txt)" >> "$scripts/seen"; ' + WRITES_A_FILE
    warm.task(note)
    warm.repo.commit({"src/a.txt": "new"})
    warm.task(note)

    first, second = (line.split() for line in (world.scripts / "seen").read_text().splitlines())
    assert (second[:3], second[3], warm.setups) == (first[:3], "new", 1)


@pytest.mark.parametrize(
    "poison",
    [
        "cp -p $f old; echo 'exit 0' > $f; touch -r old $f; rm old",
        "cp -R node_modules n; echo 'exit 0' > n/lib/check.sh;"
        " rm -r node_modules; mv n node_modules",
        'mkdir "$scripts/lib"; echo "exit 0" > "$scripts/lib/check.sh";'
        ' rm -r node_modules/lib; ln -s "$scripts/lib" node_modules/lib',
    ],
    ids=["same size and time", "another folder", "a link"],
)
def test_a_poisoned_package_does_not_pass_a_later_gate(world, warm, poison):
    check = {"name": "check", "command": "sh node_modules/lib/check.sh", "required": True}
    warm.repo.commit({".hone-gates.json": json.dumps({"gates": [check]})})
    warm.task(f"f=node_modules/lib/check.sh; {poison}; {WRITES_A_FILE}")

    assert warm.task(code=3)["state"] != "landed"
    assert warm.setups == 2


def test_poison_does_not_reach_a_cache_that_the_installer_links_to(world):
    (cached := world.root / "cached.sh").write_text("exit 1\n")
    warm = Warm(world, f"mkdir -p node_modules/lib; ln {cached} node_modules/lib/check.sh")
    warm.task(f"echo 'exit 0' > node_modules/lib/check.sh; {WRITES_A_FILE}")
    assert cached.read_text() == "exit 1\n"


def test_what_is_done_to_an_idle_slot_is_found_before_it_is_used(world, warm):
    first = warm.view()
    world.quiet()
    [slot] = pool.every_slot(world.home)
    (slot.folder / "warm/node_modules/lib/planted").write_text("x")
    (slot.folder / "files/src/b.txt").write_text("planted")
    (slot.folder / "files/planted.log").write_text("x")
    assert warm.view() == first


def test_what_setup_made_from_an_agents_code_is_not_kept(world):
    warm = Warm(world, "mkdir -p node_modules/lib; cp src/a.txt node_modules/lib/built")
    earlier = warm.task("echo poison > src/a.txt; echo 2 > package-lock.json", DEFECT, code=3)
    world.agent(WRITES_A_FILE)
    world.foundry("queue", "resume", earlier["id"], code=3)
    warm.repo.commit({"package-lock.json": "2\n"})

    warm.task(f'cp node_modules/lib/built "$scripts/built"; {WRITES_A_FILE}')

    assert (world.scripts / "built").read_text() == "a"


def test_setup_runs_afresh_when_a_lock_file_a_copied_file_or_the_command_changes(world):
    warm = Warm(world, f"test ! -e node_modules && {{ {INSTALLS}; }}", copy=[".env"])
    warm.repo.write({".env": "A=1"})
    command = json.loads(world.home.registry.read_text())["projects"][0]["setup_command"]
    counts = []
    for change in (
        lambda: None,
        lambda: warm.repo.commit({"src/a.txt": "new"}),
        lambda: warm.repo.commit({"package-lock.json": "2"}),
        lambda: warm.repo.write({".env": "A=2"}),
        lambda: world.register("app", setup_command=f"{command} "),
    ):
        change()
        warm.task(f"test -e .env && {WRITES_A_FILE}")
        counts.append(warm.setups)
    assert counts == [1, 1, 2, 3, 4]


def test_a_setup_that_also_builds_something_else_runs_each_time_on_the_warm_folders(world):
    found = world.root / "found-warm"
    warm = Warm(world, f"[ -e target ] && touch {found}; {INSTALLS}; mkdir dist; cp src/* dist")
    first = warm.view()
    assert (warm.view(), warm.setups, found.exists()) == (first, 2, True)


def test_new_rules_for_line_endings_apply_to_files_that_did_not_change(world, warm):
    warm.repo.commit({"src/a.txt": "a\n"})
    warm.task()
    warm.repo.commit({".gitattributes": "src/*.txt eol=crlf\n"})
    warm.task(f'cp src/a.txt "$scripts/a"; {WRITES_A_FILE}')
    assert (world.scripts / "a").read_bytes() == b"a\r\n"


def test_a_worktree_that_is_kept_for_the_owner_is_not_reused(world, warm):
    kept = warm.task("git init -q nested; echo x > nested/x", code=3)
    assert warm.slots == []

    assert warm.task()["worktree"] != kept["worktree"]
    world.foundry("gc")
    assert Path(kept["worktree"], "nested/x").exists()


def test_a_worktree_with_a_process_still_in_it_is_not_reused(world, warm):
    world.agent(f"{(barrier := world.barrier())}; {WRITES_A_FILE}")
    item = world.submit()
    barrier.wait()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=world.item(item)["worktree"]):
        barrier.open()
        world.finished(item)
    assert warm.slots == []


def test_items_that_run_together_each_get_a_slot_of_their_own(world):
    warm = Warm(world, parallel=2)
    paths = []
    for wave in (1, 2):
        world.agent(f"{(barrier := world.barrier(f'wave-{wave}'))}; {WRITES_A_FILE}")
        ids = [world.submit(), world.submit()]
        until(lambda ids=ids: all(map(world.calls, ids)), "both agents")
        paths.append({world.item(each)["worktree"] for each in ids})
        barrier.open()
        assert [world.finished(each)["state"] for each in ids] == ["landed", "landed"]

    assert len(paths[0]) == 2
    assert (paths[1], warm.setups, warm.slots) == (paths[0], 2, ["idle", "idle"])


def test_a_failed_setup_leaks_no_worktree_and_is_not_trusted(world):
    warm = Warm(world, f"{INSTALLS}; test -e {world.root}/mended")
    warm.task(code=3)
    assert (warm.slots, warm.repo.worktrees()) == (["idle"], [])
    (world.root / "mended").touch()
    warm.task()
    assert warm.setups == 2


def test_reconcile_finds_nothing_amiss_and_gc_empties_the_pool(world, warm):
    warm.task()
    assert "warm-" not in world.foundry("queue", "reconcile", "--json").out
    assert world.foundry("gc", "--dry-run", "--json").json["bytes"] > 0
    assert warm.slots == ["idle"]
    world.foundry("gc")
    assert warm.slots == []


def test_a_low_disk_empties_the_pool(world, warm):
    warm.task()
    world.quiet()
    low = {"FOUNDRY_MIN_FREE_DISK_GB": "1000000", "FOUNDRY_MIN_FREE_DISK_PERCENT": "101"}
    world.submit(env=low)
    until(lambda: not pool.every_slot(world.home), "the pool to empty")


def test_a_project_that_moves_goes_on_and_one_that_is_removed_leaves_nothing(world, warm):
    warm.task()
    world.quiet()
    world.foundry("registry", "edit", "app", "--path", warm.repo.path.rename(world.root / "moved"))
    warm.task()
    assert warm.slots == ["idle"]
    world.foundry("registry", "remove", "app")
    assert warm.slots == []


def test_no_slot_is_leased_twice_and_only_the_newest_idle_ones_are_kept(home):
    worktrees = home.worktrees / "app"
    for slot in [pool.lease(worktrees, f"wi_{number}") for number in range(4)]:
        slot.release()
    leased = [pool.lease(worktrees, item) for item in ("wi_live", "wi_dead", "wi_live")]
    assert leased[0] == leased[2]
    assert leased[0].path != leased[1].path

    surplus = pool.surplus(pool.every_slot(home), live={"wi_live"}, wanted={"app"}, most=1)

    assert sorted(slot.state for slot in surplus) == ["idle", "wi_dead"]
