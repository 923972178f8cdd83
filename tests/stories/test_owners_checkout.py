"""The owner's files, commits and branches come through a landing untouched."""

import pytest


def snapshot(repo):
    files = (p for p in repo.path.rglob("*") if p.is_file() and ".git" not in p.parts)
    return {str(path.relative_to(repo.path)): path.read_bytes() for path in files}


def test_unrelated_edits_of_every_kind_stay_byte_identical(world):
    repo = world.project("app", {"staged.txt": "1", "unstaged.txt": "1", ".gitignore": "*.local\n"})
    repo.git("config", "branch.main.mergeoptions", "--no-ff --squash")
    repo.git("config", "merge.autoStash", "true")
    repo.write({"staged.txt": "2\r\n", "unstaged.txt": "2", "new.txt": "3", "secret.local": "4"})
    repo.git("add", "staged.txt")
    files, status = snapshot(repo), repo.status()
    world.agent("echo hello > greeting.txt")

    item = world.task()

    assert snapshot(repo) == files | {"greeting.txt": b"hello\n"}
    assert (repo.status(), repo.tip(), repo.git("stash", "list")) == (
        status,
        item["landed_commit"],
        "",
    )


@pytest.mark.parametrize(
    ("mine", "staged", "agents"),
    [
        ("tracked.txt", False, "echo theirs > tracked.txt"),
        ("tracked.txt", True, "rm tracked.txt"),
        ("new.txt", False, "echo theirs > new.txt"),
        ("secret.local", False, "echo theirs > secret.local; : > .gitignore"),
        ("dir.local/mine", False, "echo theirs > dir.local; : > .gitignore"),
        ("docs", False, "mkdir docs; echo theirs > docs/page.md"),
    ],
    ids=["unstaged", "staged", "untracked", "ignored", "ignored folder", "file for folder"],
)
def test_an_overlap_preserves_the_task_instead(world, mine, staged, agents):
    repo = world.project("app", {"tracked.txt": "1", ".gitignore": "*.local\n"}, push=True)
    repo.write({mine: "mine"})
    if staged:
        repo.git("add", mine)
    files, status = snapshot(repo), repo.status()
    world.agent(agents)

    item = world.task(code=3)

    assert (item["state"], item["land_blocked"]) == ("preserved", "checkout_not_ready")
    assert mine.split("/")[0] in item["reason"]
    assert (snapshot(repo), repo.status()) == (files, status)
    assert repo.subjects() == repo.origin.subjects() == ["Start"]


def test_another_branch_being_checked_out_does_not_block(world, repo):
    repo.git("switch", "--create", "feature")
    repo.write({"greeting.txt": "mine"})
    world.agent("echo hello > greeting.txt")
    item = world.task()
    assert repo.tip("main") == item["landed_commit"]
    assert repo.git("branch", "--show-current") == "feature"
    assert (repo.path / "greeting.txt").read_text() == "mine"


def test_a_rebase_under_way_is_left_alone_and_named(world, repo):
    repo.git("-c", "sequence.editor=echo break >", "rebase", "--interactive", "--root")
    assert world.task(code=3)["reason"] == "checkout_not_ready: a rebase of main is under way"


def test_the_owners_index_lock_is_never_removed(world, repo):
    lock = repo.path / ".git/index.lock"
    lock.touch()
    item = world.task(code=3)
    assert item["land_blocked"] == "checkout_not_ready"
    assert lock.exists()


def test_a_stray_write_into_the_checkout_is_neither_invited_nor_reverted(world, repo):
    repo.write({"README.md": "the owner's draft"})
    world.agent(f"echo stray > {repo.path}/stray.txt; echo hello > greeting.txt")

    item = world.task()

    for stage in ("execution", "review"):
        assert item["worktree"] in world.prompt(item["id"], stage)
        assert str(repo.path) not in world.prompt(item["id"], stage)
    assert (repo.path / "README.md").read_text() == "the owner's draft"
    assert (repo.path / "stray.txt").exists()
    assert "stray.txt" not in repo.files()


def test_unpushed_commits_are_not_published_by_a_landing_or_by_a_preserved_branch(world):
    repo = world.project("app", push=True)
    published = repo.origin.tip()
    private = repo.commit({"private.txt": "not ready"})

    landed = world.task()
    preserved = world.task("--no-land", code=3)

    assert (repo.tip("main^"), landed["pushed"]) == (private, False)
    assert "unpushed commits" in landed["reason"]
    assert preserved["preservation_ref"] in repo.branches()
    assert (repo.origin.tip(), repo.origin.branches()) == (published, ["main"])
