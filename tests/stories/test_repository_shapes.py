"""Repositories as people really have them."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.support.repo import Repo


def test_no_remote_a_trunk_named_trunk_and_no_git_identity(world):
    repo = world.repository("local", trunk="trunk", origin=False)
    world.foundry("registry", "add", "--path", repo.path, "--agent", "scripted", "--push")
    item = world.task(project="local")
    assert repo.tip("trunk") == item["landed_commit"]
    assert "not pushed: there is no origin" in item["reason"]
    assert repo.git("log", "-1", "--format=%an") == "Foundry"


def test_a_local_trunk_behind_origin_is_brought_up_with_the_landing(world):
    repo = world.project("app", push=True)
    theirs = repo.colleague().publish({"theirs.txt": "new"})
    world.agent("cp theirs.txt copy.txt")
    item = world.task()
    assert repo.tip() == repo.origin.tip() == item["landed_commit"]
    assert (repo.tip("main^"), item["pushed"], repo.status()) == (theirs, True, "")
    assert (repo.path / "copy.txt").read_text() == "new"


def test_an_unreachable_origin_does_not_stop_the_task(world, repo):
    shutil.rmtree(repo.origin.path)
    assert world.task()["landed_commit"] == repo.tip()


def test_diverged_trunks_stop_the_work_before_any_spend(world, repo):
    repo.colleague().publish({"theirs.txt": "new"})
    repo.commit({"mine.txt": "new"})
    item = world.task(code=3)
    assert item["state"] == "failed"
    assert "main and origin/main have diverged" in item["reason"]
    assert (world.calls(), repo.worktrees()) == ([], [])


@pytest.mark.parametrize("objective", ["挨拶を追加する", "--quiet should hide the banner", "-v"])
def test_odd_names_land_and_show_as_they_are(world, objective):
    repo = world.repository("my café")
    world.foundry("registry", "add", "--path", repo.path, "--agent", "scripted")
    repo.git("config", "diff.noprefix", "true")
    repo.git("config", "color.ui", "always")
    world.agent("echo こんにちは > 'naïve 挨拶.txt'")
    separator = ["--"] if objective == "-v" else []

    item = world.foundry("task", "--json", "my café", *separator, objective).json

    assert (repo.subjects()[0], repo.show("naïve 挨拶.txt")) == (objective, "こんにちは")
    repo.git("check-ref-format", "--branch", item["task_branch"])
    assert "+++ b/naïve 挨拶.txt" in world.foundry("queue", "diff", item["id"]).out


@pytest.mark.parametrize("ignored", [True, False])
def test_copied_files_and_setup_output_serve_the_gates_and_never_land(world, ignored):
    gate = {"name": "needs", "command": "cat conf/.env node_modules/x/index.js", "required": True}
    repo = world.project(
        "app",
        {".gitignore": ".env\nnode_modules/\n" if ignored else "", "lock.txt": "1"},
        gates=[gate],
        copy=["conf/.env"],
        setup_command="mkdir -p node_modules/x; touch node_modules/x/index.js; echo 2 > lock.txt",
    )
    repo.write({"conf/.env": "SECRET=1"})
    before = repo.files()
    world.agent("echo app > conf/app.ini; echo more > node_modules/x/more.js; git add -Af")
    world.task()
    assert (repo.files() - before, repo.show("lock.txt")) == ({"conf/app.ini"}, "1")


def test_failed_setup_stops_before_any_spend(world):
    repo = world.project("app", setup_command="echo 'no such package' >&2; exit 7")
    item = world.task(code=3)
    assert item["state"] == "failed"
    assert "The setup command exited 7: no such package" in item["reason"]
    assert (world.calls(), repo.worktrees(), repo.branches()) == ([], [], ["main"])


def with_submodule(world):
    (Path.home() / ".gitconfig").write_text('[protocol "file"]\nallow = always\n')
    library = Repo.create(world.root / "library", {"lib.txt": "shared"}, origin=False)
    gate = {"name": "has lib", "command": "test -s vendor/lib.txt", "required": True}
    repo = world.project("app", gates=[gate])
    repo.git("submodule", "add", library.path, "vendor")
    repo.git("commit", "--message=Add the library")
    return repo, library


def test_submodules_are_populated_and_cleaned_up(world):
    repo, _ = with_submodule(world)
    world.agent("cp vendor/lib.txt copy.txt")
    item = world.task()
    assert (repo.show("copy.txt"), repo.worktrees(), repo.status()) == ("shared", [], "")
    assert not Path(item["worktree"]).exists()


def test_a_submodule_that_cannot_be_fetched_stops_early(world):
    repo, library = with_submodule(world)
    shutil.rmtree(library.path)
    item = world.task(code=3)
    assert "git submodule failed" in item["reason"]
    assert (world.calls(), repo.worktrees()) == ([], [])


def test_work_inside_a_submodule_is_not_thrown_away(world):
    with_submodule(world)
    world.agent("echo edited > vendor/lib.txt")
    item = world.task(code=3)
    assert (item["state"], item["worktree_removed"]) == ("needs_decision", False)
    assert Path(item["worktree"], "vendor/lib.txt").read_text() == "edited\n"


@pytest.mark.parametrize("configured", [True, False])
def test_a_missing_lfs_filter_stops_early_and_names_the_cause(world, configured):
    repo = world.project("app", {".gitattributes": "*.bin filter=lfs\n", "big.bin": "pointer"})
    if configured:
        repo.git("config", "filter.lfs.smudge", "git-lfs-not-installed smudge")
        repo.git("config", "filter.lfs.required", "true")
    item = world.task(code=3)
    assert item["state"] == "failed"
    assert "lfs" in item["reason"].lower()
    assert (world.calls(), repo.worktrees(), repo.branches()) == ([], [], ["main"])


def test_gates_and_agents_inherit_no_virtualenv_git_dir_or_key(world):
    seen = world.root / "seen"
    record = f"env >> {seen}"
    repo = world.project("app", gates=[{"name": "env", "command": record, "required": True}])
    other = world.repository("other")
    world.agent(f"{record}; touch new")
    venv_bin = str(Path(sys.executable).parent)
    env = {
        "VIRTUAL_ENV": sys.prefix,
        "PATH": f"{venv_bin}:/usr/local/bin:/usr/bin:/bin:/opt/homebrew/bin",
        "GIT_DIR": str(other.path / ".git"),
        "GIT_INDEX_FILE": str(other.path / ".git/index"),
        "ANTHROPIC_API_KEY": "dummy-key",
    }

    item = world.task(env=env)

    lines = seen.read_text().splitlines()
    names = {line.partition("=")[0] for line in lines}
    assert not names & {"VIRTUAL_ENV", "GIT_DIR", "GIT_INDEX_FILE", "ANTHROPIC_API_KEY"}
    paths = [line for line in lines if line.startswith("PATH=")]
    assert len(paths) == 2
    assert all(venv_bin not in path for path in paths)
    assert sum(line.startswith(f"TRACEPARENT=00-{item['trace_id']}-") for line in lines) == 2
    assert (repo.tip(), other.subjects()) == (item["landed_commit"], ["Start"])


def test_a_project_with_folders_named_like_foundrys_own_is_not_imported(world):
    trap = "raise SystemExit('imported from the project')"
    repo = world.project("app", {f"{name}/__init__.py": trap for name in ("engine", "stores")})
    assert world.task(cwd=repo.path)["state"] == "landed"
