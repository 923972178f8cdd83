"""The owner's hooks and filters apply in a worktree, however they are configured."""

from pathlib import Path

import pytest

from engine.gateways.git import Repository
from engine.gateways.git.status import snapshot
from stores.work.items import State

REFUSE = "#!/bin/sh\necho the hook says no; exit 1\n"
# Laid out as husky 9 does: ignored stubs that run the tracked script in the folder above.
STUB = '#!/bin/sh\ns=$(dirname "$(dirname "$0")")/${0##*/}\n[ ! -f "$s" ] || sh -e "$s" "$@"\n'


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def with_husky(repo):
    for name in ("pre-commit", "pre-push"):
        executable(repo.path / ".husky/_" / name, STUB)
    repo.write({".husky/_/.gitignore": "*"})
    repo.git("config", "core.hooksPath", ".husky/_")


async def test_huskys_hooks_run_on_the_worktree_for_the_commit_and_the_push(world, task):
    log = world.root / "log"
    note = f'cd "$(dirname "$0")/.."; echo "${{0##*/}} $(cat new)" >> {log}; git add -A'
    repo = world.project("app", {".husky/pre-commit": note, ".husky/pre-push": note}, push=True)
    with_husky(repo)
    before = repo.files()
    world.agent("echo hello > new")
    assert (await task()).outcome.pushed
    assert log.read_text() == "pre-commit hello\npre-push hello\n"
    assert (repo.files() - before, repo.status()) == ({"new"}, "")


@pytest.mark.parametrize(
    ("folder", "agent"),
    [
        (".husky", "rm .husky/pre-commit"),
        ("tools/hooks", "echo true > tools/hooks/pre-commit"),
        ("tools/hooks", "chmod -x tools/hooks/pre-commit"),
        ("tools/hooks", "rm -r tools"),
    ],
)
async def test_a_change_cannot_switch_off_trunks_hooks(world, repo, task, folder, agent):
    executable(repo.path / folder / "pre-commit", REFUSE)
    repo.commit({f"{folder}/pre-commit": REFUSE})
    repo.git("config", "extensions.worktreeConfig", "true")
    repo.git("config", "core.hooksPath", folder)
    if folder == ".husky":
        with_husky(repo)
    world.agent(f"touch new; {agent}")
    assert "the hook says no" in (await task()).reason


async def test_switching_hooks_off_for_the_worktree_alone_waits_for_the_owner(world, repo, task):
    repo.git("config", "extensions.worktreeConfig", "true")
    world.agent("touch new; git config --worktree core.hooksPath /dev/null")
    item = await task()
    assert (item.state, "core.hookspath" in item.reason) == ("needs_decision", True)


def configure(repo, how, text):
    if how == "config.worktree":
        repo.git("config", "extensions.worktreeConfig", "true")
        repo.write({".git/config.worktree": text})
    else:
        repo.write({".git/included": text})
        repo.git("config", f"includeIf.{how.format(repo.path.resolve())}.path", "included")


CONDITIONS = ["config.worktree", "onbranch:main", "gitdir:{}/.git"]


@pytest.mark.parametrize(
    ("how", "path"),
    [
        *zip(CONDITIONS, ["~/hooks", "{home}/hooks", ".git/mine"], strict=True),
        ("onbranch:*", "../h"),
    ],
)
async def test_hooks_run_wherever_the_owner_has_them(repo, task, how, path):
    path = path.format(home=Path.home())
    executable(repo.path / Path(path).expanduser() / "pre-commit", REFUSE)
    configure(repo, how, f"[core]\nhooksPath = {path}\n")
    assert "the hook says no" in (await task()).reason


def encrypted(world, key, how=CONDITIONS[0], commands=("clean", "smudge")):
    gate = {"name": "plain", "command": "grep -x secret vault.txt", "required": True}
    repo = world.project("app", {".gitattributes": "vault* filter=crypt\n"}, [gate])
    executable(world.root / "crypt", f'#!/bin/sh\nset -e; key=$(cat "{key}"); tr a-z "$key"\n')
    repo.write({".git/crypt/keys/default": "n-za-m"})
    lines = "".join(f"{name} = {world.root}/crypt\n" for name in commands)
    configure(repo, how, f'[filter "crypt"]\nrequired = true\nsmudge = cat\n{lines}')
    repo.commit({"vault.txt": "secret\n"})
    return repo


@pytest.mark.parametrize("how", CONDITIONS)
async def test_a_filter_finds_its_key_in_the_git_folder(world, task, how):
    repo = encrypted(world, "$(git rev-parse --git-dir)/crypt/keys/default", how)
    world.agent("cp vault.txt vault2.txt")
    assert (await task()).state is State.LANDED
    assert (repo.show("vault2.txt"), (repo.path / "vault2.txt").read_text()) == (
        "frperg",
        "secret\n",
    )
    assert (repo.path / ".git/crypt/keys/default").exists()


@pytest.mark.parametrize("commands", [("clean", "smudge"), ("clean",)])
async def test_a_filter_that_cannot_work_stops_before_any_spend(world, task, commands):
    repo = encrypted(world, ".git/crypt/keys/default", commands=commands)
    reason = (await task()).reason
    assert "filter 'crypt' fails in a new worktree" in reason
    assert "--git-common-dir" in reason
    assert (world.calls(), repo.worktrees()) == ([], [])


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
async def test_a_snapshot_holds_an_edit_that_the_index_overlooks(home, repo, flag):
    repo.git("update-index", flag, "README.md")
    repo.write({"README.md": "edited"})
    assert (
        repo.show("README.md", await snapshot(await Repository.open(home, repo.path))) == "edited"
    )
