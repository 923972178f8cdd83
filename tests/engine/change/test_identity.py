"""Foundry's commits are named and signed as the owner's own `git commit` would be."""

import os
import pwd
import subprocess
from pathlib import Path

import pytest

from engine.control.projects import gates
from engine.gateways.git import Repository, Worktree, tagging
from stores.settings.gates import Gate

WHO = "--format=%an <%ae>, %cn <%ce>"
ADA = "[user]\nname = Ada\nemail = ada@example.com\n"
BOB = "[user]\nname = Bob\nemail = bob@example.com\n"
INCLUDE = BOB + '[includeIf "%s"]\npath = included\n'
ADA_TWICE = "Ada <ada@example.com>, Ada <ada@example.com>"


def configure(text, included=ADA):
    (Path.home() / ".gitconfig").write_text(text)
    (Path.home() / "included").write_text(included)


async def commits_by_foundry(world, repo):
    """A landing commit, a preserved one and a merge."""
    repository = await Repository.open(world.home, repo.path)
    world.home.locks.mkdir(exist_ok=True)
    worktree = Worktree(repository, world.root / "worktree")
    await worktree.create(repo.tip(), None)
    await worktree.commit_staged("Landing", 60)
    landing = await worktree.head()
    preserved = await repository.record_commit(repo.tip("main^{tree}"), repo.tip(), "Preserved")
    return landing, preserved, await repository.record_merge(repo.tip(), landing, "Merge", 60)


@pytest.mark.parametrize(
    ("config", "environment", "expected"),
    [
        (INCLUDE % "onbranch:main", {}, ADA_TWICE),
        (INCLUDE % "gitdir:**/app/.git", {}, ADA_TWICE),
        (ADA + '[includeIf "gitdir:**/worktrees/*"]\npath = other\n', {}, ADA_TWICE),
        ("[user]\nname = Ada\n", {"EMAIL": "ada@example.com"}, ADA_TWICE),
        (
            "[user]\nemail = ada@example.com\n[author]\nname = Ada\n[committer]\nname = Cy\n",
            {},
            "Ada <ada@example.com>, Cy <ada@example.com>",
        ),
        (
            "",
            {"GIT_AUTHOR_NAME": "Zoë", "GIT_AUTHOR_EMAIL": "zoe@example.com"},
            "Zoë <zoe@example.com>, Foundry <foundry@localhost>",
        ),
        (
            "[user]\nname = Ada\nuseConfigOnly = true\n",
            {},
            "Ada <foundry@localhost>, Ada <foundry@localhost>",
        ),
        (
            "[user]\nname =\nemail = ada@example.com\n",
            {},
            "Foundry <ada@example.com>, Foundry <ada@example.com>",
        ),
    ],
)
async def test_commits_carry_the_identity(world, repo, monkeypatch, config, environment, expected):
    configure(config if config else "[user]\nuseConfigOnly = true\n")
    (Path.home() / "other").write_text("[author]\nname = Bob\n")
    monkeypatch.delenv("EMAIL", raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    made = await commits_by_foundry(world, repo)
    assert [repo.git("log", "-1", WHO, each) for each in made] == [expected] * 3


async def test_the_name_may_come_from_the_password_file(world, repo):
    if not (name := pwd.getpwuid(os.getuid()).pw_gecos.partition(",")[0]):
        pytest.skip("this account has no full name")
    configure("[user]\nemail = ada@example.com\n")
    landing, _, _ = await commits_by_foundry(world, repo)
    assert repo.git("log", "-1", "--format=%an", landing) == name


async def test_the_checkouts_own_configuration_names_and_signs(world, repo):
    configure(BOB)
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", repo.path / "key"], check=True)
    repo.git("config", "extensions.worktreeConfig", "true")
    signing = "signingKey = key\n[gpg]\nformat = ssh\n[commit]\ngpgSign\n"
    (repo.path / ".git/config.worktree").write_text(ADA + signing)
    made = await commits_by_foundry(world, repo)
    assert [repo.git("log", "-1", WHO, each) for each in made] == [ADA_TWICE] * 3
    assert ["gpgsig" in repo.git("cat-file", "commit", it) for it in made] == [True, False, True]


async def test_a_tag_and_the_gates_commit_carry_it(store, repo, monkeypatch):
    configure("[user]\nname = Ada\n")
    monkeypatch.setenv("EMAIL", "ada@example.com")
    project = store.registry.read().get("app")
    gates.write_gates(project, (Gate(name="new", command="true", required=True),))
    await gates.commit_gates(store, project)
    await tagging.create(await Repository.open(store.home, repo.path), "v1", repo.tip(), "One", 60)
    assert repo.git("log", "-1", WHO) == ADA_TWICE
    assert "tagger Ada <ada@example.com>" in repo.git("cat-file", "tag", "v1")
