"""Foundry reaches the remote as the owner's own git does, whatever its name and address."""

import pytest

from engine.control.projects import registry as projects
from engine.control.projects.health import health_of
from engine.control.projects.registry import ProjectFields
from engine.gateways.git import Repository, Worktree
from stores.errors import FoundryError
from tests.support.repo import Repo

URL, PUSH_URL = "remote.origin.url", "remote.origin.pushurl"


@pytest.mark.parametrize(
    "settings",
    [
        {URL: "../app.git"},
        {PUSH_URL: "../app.git"},
        {URL: "here:app.git", "url.../.insteadOf": "here:"},
        {URL: "short", "url.../app.git.insteadOf": "short"},
    ],
)
async def test_a_relative_address_is_taken_from_the_checkout(world, task, settings):
    repo, told = world.project("app", push=True), world.root / "told"
    for key, value in settings.items():
        repo.git("config", key, value)
    repo.hook("pre-push", f'git ls-remote "$2" && echo "$1" wi_*.txt >> {told}')
    item = await task()
    assert item.outcome.pushed, item.reason
    assert repo.origin.tip() == repo.tip("origin/main") == item.outcome.landed_commit
    assert told.read_text() == f"origin {item.id}.txt\n"


async def test_an_address_that_a_rule_cannot_rewrite_is_pushed_to_directly(world, task):
    repo = world.project("app", push=True)
    repo.git("config", PUSH_URL, "short")
    repo.git("config", "url.../app.git.insteadOf", "short")
    item = await task()
    assert repo.origin.tip() == repo.tip("origin/main") == item.outcome.landed_commit


async def test_every_push_url_gets_the_landing_or_the_note_says_so(world, task):
    repo, mirror = world.project("app", push=True), Repo(world.root / "mirror.git")
    repo.git("clone", "--bare", ".", mirror.path)
    for url in ("../app.git", "../mirror.git"):
        repo.git("config", "--add", PUSH_URL, url)
    item = await task()
    assert repo.origin.tip() == mirror.tip() == item.outcome.landed_commit
    mirror.hook("pre-receive", "echo read-only; exit 1")
    item = await task()
    assert item.outcome.pushed
    assert "one of its push URLs may lack it" in item.reason


async def test_a_push_url_that_only_the_checkout_has_is_used(world, task):
    repo, fork = world.project("app", push=True), Repo(world.root / "fork.git")
    repo.git("clone", "--bare", ".", fork.path)
    (repo.path / ".git/extra").write_text(f'[remote "origin"]\npushurl = {fork.path}\n')
    repo.git("config", "includeIf.onbranch:main.path", "extra")
    await task()
    second = await task()
    assert (fork.tip(), repo.origin.subjects()) == (second.outcome.landed_commit, ["Start"])


@pytest.mark.parametrize("remote", ["origin", "forge"])
async def test_a_relative_submodule_is_found(world, remote):
    library, repo = world.repository("lib", {"lib.txt": "x"}), world.project("app")
    repo.git("config", "--global", "protocol.file.allow", "always")
    repo.git("submodule", "add", "../lib.git", "lib")
    repo.git("commit", "-m", "Add the library")
    repo.git("submodule", "deinit", "lib")
    repo.git("config", URL, "../app.git")
    if remote != "origin":
        repo.git("remote", "rename", "origin", remote)
        world.register("app", remote=remote)
    repository = await Repository.open(world.home, repo.path)
    world.home.locks.mkdir(exist_ok=True)
    worktree = Worktree(repository, world.root / "far/away/worktree")
    await worktree.create(repo.tip(), None)
    copy = await Worktree.clone(repository, repo.tip(), world.root / "far/off/copy")
    assert [Repo(it.path / "lib").tip("HEAD") for it in (worktree, copy)] == [library.tip()] * 2


@pytest.mark.parametrize("name", ["forge", "-f/$(é)=;'x"])
async def test_a_named_remote_is_fetched_and_pushed_to(store, world, task, name):
    repo = world.project("app", push=True)
    repo.colleague().publish({"theirs": ""}, "Theirs")
    repo.git("remote", "remove", "origin")
    repo.git("remote", "add", "--", name, "../app.git")
    await projects.edit_project(store, "app", ProjectFields(remote=name))
    await task()
    preserved = await task(no_land=True)
    assert repo.origin.subjects() == ["Add a file", "Theirs", "Start"]
    assert preserved.outcome.preservation_ref in repo.origin.branches()
    repo.origin.git("branch", "foundry-task/stray", "main")
    report = world.foundry("queue", "reconcile", "--json").out
    assert "/foundry-task/stray" in report
    assert "unreachable" not in report


async def test_two_projects_in_one_checkout_each_follow_their_own(world, task):
    repo, fork = world.project("app", push=True), Repo(world.root / "fork.git")
    repo.git("clone", "--bare", ".", fork.path)
    repo.git("remote", "add", "fork", fork.path)
    world.register("b", True, path=str(repo.path), branch="main", agent="scripted", remote="fork")
    item = await task(project="b")
    assert (fork.tip(), repo.origin.subjects()) == (item.outcome.landed_commit, ["Start"])


async def test_an_only_remote_of_another_name_is_pointed_out(store, world, task):
    repo, command = world.repository("app"), "`foundry registry edit app --remote forge`"
    repo.git("remote", "rename", "origin", "forge")
    added = world.foundry("registry", "add", "--path", repo.path, "--push", "--agent", "scripted")
    assert command in added.err
    assert "remote" not in store.registry.read().get("app").to_json()
    assert command in (await task()).reason
    world.register("app", push=False)
    [concern] = (await health_of(store, store.registry.read().get("app"))).concerns
    assert command in concern.fix


async def test_a_remote_that_does_not_exist_is_refused_before_any_spend(store, world, repo, task):
    with pytest.raises(FoundryError, match=r"no remote named 'frge'\. It has: origin"):
        await projects.edit_project(store, "app", ProjectFields(remote="frge"))
    world.register("app", remote="frge")
    with pytest.raises(FoundryError, match="no remote named 'frge'"):
        await task()
    cleared = await projects.edit_project(store, "app", ProjectFields(remote=""))
    assert ("remote" in cleared.to_json(), world.calls()) == (False, [])


async def test_the_repo_and_the_trunk_are_detected_from_the_remote(store, world):
    repo = world.repository("app", trunk="develop")
    repo.git("remote", "rename", "origin", "forge")
    repo.git("remote", "set-head", "forge", "develop")
    repo.git("remote", "set-url", "forge", "git@example.com:ada/app.git")
    repo.git("switch", "-c", "main")
    asked = await projects.add_project(store, ProjectFields(path=repo.path, remote="forge"))
    assert (asked.repo, asked.branch) == ("ada/app", "develop")
    await projects.add_project(store, ProjectFields(path=repo.path, name="later"))
    later = await projects.edit_project(store, "later", ProjectFields(remote="forge"))
    assert later.repo == "ada/app"
