"""Which changes to the shared repository raise an alarm."""

import subprocess

import pytest

from engine.gateways.git import Repository
from engine.gateways.git.watch import Watch
from tests.support.repo import Repo

LFS_HOOK = """#!/bin/sh
command -v git-lfs >/dev/null 2>&1 || { echo >&2 "Install Git LFS."; exit 2; }
git lfs pre-push "$@"
"""


@pytest.fixture
def alarm_after(home, tmp_path):
    async def run(script):
        repo = Repo.create(tmp_path / "app", {".husky/pre-commit": "true\n"}, origin=False)
        repo.write({".git/lfs-hook": LFS_HOOK, ".git/hooks/x.sample": "x", ".git/info/exclude": ""})
        with (repo.path / ".git/config").open("a") as config:
            config.write(
                '[remote "origin"]\nurl=a\n[include]\npath=more\n[core]\nhooksPath=.husky/_\n'
            )
        watch = Watch(await Repository.open(home, repo.path), tmp_path / "item")
        await watch.begin()
        subprocess.run(["sh", "-ec", script], cwd=repo.path, check=True)
        alarm = await watch.check()
        return "; ".join(each.describe() for each in alarm.alterations) if alarm else None

    return run


async def test_each_kind_of_change_is_named_without_its_credentials(alarm_after):
    said = await alarm_after(
        "git config -f .git/more core.sshCommand x; git config --global alias.st '!x';"
        "git config remote.origin.url https://me:pw@example.com; echo x >> .husky/pre-commit;"
        "mkdir -p .git/worktrees/item;"
        "git config -f .git/worktrees/item/config.worktree user.name X;"
        "echo x > .git/info/attributes; git rev-parse HEAD > .git/info/grafts;"
        "echo /tmp > .git/objects/info/alternates;"
        "git update-ref refs/replace/$(git rev-parse HEAD^{tree}) $(git mktree </dev/null)"
    )
    for name in (
        *(
            "core.sshcommand in .git/more",
            "alias.st",
            "remote.origin.url in .git/config was changed",
        ),
        *("the hook .husky/pre-commit", "config.worktree was set to X", "info/attributes"),
        *("info/grafts", "info/alternates", "refs/replace/"),
    ):
        assert name in said
    assert "pw@" not in said


async def test_what_ordinary_tools_do_raises_none(alarm_after):
    assert not await alarm_after(
        "git config branch.main.vscode-merge-base origin/main; git config submodule.lib.url x;"
        "git remote add fork x; git config filter.lfs.clean 'git-lfs clean -- %f';"
        "git config lfs.repositoryformatversion 0; cp .git/lfs-hook .git/hooks/pre-push;"
        "echo x > .husky/pre-commit; git -c user.name=A -c user.email=a@example.com commit -qam x;"
        "git pack-refs --all"
    )
