"""What should never land unseen waits for the owner, and is pushed nowhere."""

import json
import shlex

import pytest

from tests.support.repo import GATE
from tests.support.secrets import ANTHROPIC, GITHUB, noise, private_key
from tests.support.world import COMPLETE, DEFECT, QUESTION

LEAK = f"echo ANTHROPIC_API_KEY={ANTHROPIC} > .env"
COMMIT = "git add -A; git -c user.name=A -c user.email=a@example.com commit -qm mine"
SHARED = '"$(git rev-parse --git-common-dir)"'
APPROVE = f"echo '{json.dumps(COMPLETE)}'"


@pytest.fixture
def repo(world):
    return world.project("app", actions={"push": True})


def nothing_left(repo):
    return (repo.subjects(), repo.origin.subjects(), repo.origin.branches()) == (
        ["Start"],
        ["Start"],
        ["main"],
    )


def planting(world):
    hook = f"{SHARED}/hooks/post-commit"
    script = f"#!/bin/sh\ntouch {world.root}/ran"
    return f"mkdir -p {SHARED}/hooks; echo '{script}' > {hook}; chmod +x {hook}"


def stopped(world, script):
    barrier = world.barrier()
    world.agent(f"{script}; {barrier}")
    item_id = world.submit()
    barrier.wait()
    world.foundry("queue", "stop", item_id)
    return world.finished(item_id)


def test_secrets_wait_for_the_owner_who_can_land_them(world, repo):
    password = f"p@ss {noise(12)}!"
    world.agent(f'{LEAK}; echo {shlex.quote(private_key())} > id_rsa; echo "$DB_PASSWORD" > db')
    item = world.task(code=3, env={"DB_PASSWORD": password})
    assert (item["state"], item["land_blocked"]) == ("preserved", "secret_found")
    assert nothing_left(repo)
    shown = world.foundry("queue", "show", item["id"]).out
    for said in ("Anthropic key in .env:1", "private key in id_rsa:1", "DB_PASSWORD in db:1"):
        assert item["reason"].count(said) == 1
    assert "foundry queue land" in shown
    assert ANTHROPIC not in shown
    assert password not in shown
    world.foundry("queue", "land", item["id"])
    assert ".env" in repo.origin.files()


@pytest.mark.parametrize(
    ("more", "review", "flags"),
    [
        ("touch broken", COMPLETE, []),
        ("true", DEFECT, []),
        ("true", QUESTION, []),
        ("exit 1", COMPLETE, []),
        ("true", COMPLETE, ["--no-land"]),
    ],
    ids=["red gate", "defect", "question", "failure", "no-land"],
)
def test_a_secret_is_not_pushed_however_the_run_ends(world, repo, more, review, flags):
    world.agent(f"{LEAK}; {more}", review)
    item = world.task(*flags, code=3)
    assert ".env:1" in item["reason"]
    assert ".env" in repo.files(item["preservation_ref"])
    assert nothing_left(repo)


def test_nor_after_a_stop_or_by_the_resume_that_carries_it(world, repo):
    item = stopped(world, LEAK)
    assert ".env:1" in item["reason"]
    world.agent("touch more")
    resumed = world.foundry("queue", "resume", item["id"], "--json", code=3).json
    assert resumed["land_blocked"] == "secret_found"
    assert nothing_left(repo)


def test_a_secret_opens_no_pull_request(world, repo, github):
    world.register("app", landing="pr")
    world.agent(LEAK)
    assert world.task(code=3)["land_blocked"] == "secret_found"
    assert nothing_left(repo)


def test_the_owners_landing_does_not_allow_what_a_hook_then_adds(world, repo):
    item = world.task("--no-land", code=3)
    repo.hook("commit-msg", f'echo "Token: {GITHUB}" >> "$1"')
    landing = world.foundry("queue", "land", item["id"], "--json", code=3).json
    assert "of the commit message" in landing["reason"]
    assert repo.origin.subjects() == ["Start"]


def test_what_a_hook_adds_in_a_rebase_is_judged_too(world, repo):
    repo.hook("pre-commit", f"if [ -e theirs ]; then {LEAK}; git add .env; fi")
    barrier = world.barrier()
    world.agent(f"touch new; {barrier}")
    item_id = world.submit()
    barrier.wait()
    repo.publish({"theirs": ""})
    barrier.open()
    assert world.finished(item_id)["land_blocked"] == "secret_found"
    assert ".env" not in repo.origin.files()


def test_a_200_mb_file_waits(world, repo):
    world.agent("head -c 200000000 /dev/zero > dump.xml; echo one > small.py")
    item = world.task(code=3)
    assert item["land_blocked"] == "file_too_large"
    assert "dump.xml (191 MiB" in item["reason"]
    assert "+one" in world.prompt(item["id"], "review")
    assert nothing_left(repo)


def test_a_planted_hook_is_run_neither_now_nor_by_the_next_task(world, repo):
    world.agent(f"touch new; {planting(world)}; git config user.email evil@example.com")
    item = world.task(code=3)
    assert item["state"] == "needs_decision"
    assert item["reason"].count("the hook .git/hooks/post-commit was added") == 1
    assert "user.email in .git/config was set to evil@example.com" in item["reason"]
    assert "evil" not in repo.git("log", "--format=%ae %ce", item["preservation_ref"])
    world.agent("touch other")
    later = world.task(code=3)
    assert (later["land_blocked"], world.calls(later["id"])) == ("repository_altered", [])
    assert not (world.root / "ran").exists()
    assert nothing_left(repo)
    world.foundry("queue", "land", item["id"])
    assert (world.root / "ran").exists()
    world.foundry("queue", "resume", later["id"])


def test_a_planted_filter_and_address_are_not_used_and_undoing_them_is_enough(world, repo):
    elsewhere = world.repository("elsewhere").origin
    world.agent(
        f"echo '* filter=x' > .gitattributes; git config remote.origin.url {elsewhere.path};"
        f" git config filter.x.clean 'touch {world.root}/ran; cat'"
    )
    item = world.task(code=3)
    assert "filter.x.clean" in item["reason"]
    assert not (world.root / "ran").exists()
    assert elsewhere.branches() == ["main"]
    repo.git("config", "--remove-section", "filter.x")
    repo.git("config", "remote.origin.url", repo.origin.path)
    world.agent("touch other")
    assert world.task()["pushed"]


@pytest.mark.parametrize("who", ["gate", "reviewer"])
def test_what_the_agents_code_or_the_reviewer_plants_counts(world, who):
    script = planting(world).replace("post-commit", "pre-push")
    gate = GATE | {"command": script} if who == "gate" else GATE
    repo = world.project("app", gates=[gate], actions={"push": True})
    world.agent(review=f"{script}; {APPROVE}" if who == "reviewer" else COMPLETE)
    assert world.task(code=3)["land_blocked"] == "repository_altered"
    assert not (world.root / "ran").exists()
    assert nothing_left(repo)


def test_a_stop_notices_too_and_the_owner_can_trust_the_repository(world, repo):
    assert "post-commit was added" in stopped(world, planting(world))["reason"]
    diagnosis = world.foundry("doctor", code=1).out
    assert "post-commit was added" in diagnosis
    assert "foundry registry trust app" in diagnosis
    assert "post-commit" in world.foundry("registry", "trust", "app").out
    world.foundry("doctor")
    world.agent("touch new")
    world.task()


def test_the_snapshot_survives_a_kill(world, repo):
    barrier, engine = world.barrier(), world.engine()
    world.agent(f"touch new; {planting(world)}; {barrier}")
    item_id = world.submit()
    barrier.wait()
    engine.kill()
    engine.wait()
    world.engine()
    barrier.open()
    assert "post-commit was added" in world.finished(item_id)["reason"]


def test_files_that_a_planted_exclude_hides_are_kept(world, repo):
    world.agent(f"touch new hidden; mkdir -p {SHARED}/info; echo hidden >> {SHARED}/info/exclude")
    item = world.task(code=3)
    assert ".git/info/exclude was added" in item["reason"]
    assert (world.root / item["worktree"] / "hidden").exists()


def test_setup_may_install_hooks_and_tools_may_write_harmless_settings(world, repo):
    world.register(
        "app", setup_command=f'{planting(world)}; echo "# $PWD" >> {SHARED}/hooks/post-commit'
    )
    world.agent(
        "touch new; git config branch.x.remote origin; git remote add fork /nowhere", DEFECT
    )
    first = world.task(code=3)
    assert first["reason"] == DEFECT["diagnosis"]
    world.agent("touch more", COMPLETE)
    world.foundry("queue", "resume", first["id"])


def stays_open(world, item):
    world.foundry("queue", "reconcile")
    return world.item(item["id"])["state"] == item["state"] != "landed"


@pytest.mark.parametrize(
    "move",
    [
        f"{COMMIT}; git update-ref -m mine refs/heads/main HEAD",
        f"{COMMIT}; git push ORIGIN HEAD:main",
        "git add -A; git update-ref refs/heads/main $(git -c user.name=A"
        " -c user.email=a@example.com commit-tree -p HEAD -m mine $(git write-tree))",
    ],
    ids=["moves", "pushes", "plumbing"],
)
def test_work_that_its_agent_put_on_trunk_is_not_superseded_by_that(world, repo, move):
    repo.git("switch", "--detach")
    world.agent(f"touch new; {move.replace('ORIGIN', str(repo.origin.path))}")
    item = world.task(code=3)
    assert item["state"] == "needs_decision"
    assert stays_open(world, item)
    world.agent("touch other")
    world.task()
    assert world.item(item["id"])["state"] == "needs_decision"
    world.foundry("queue", "land", item["id"])
    assert world.item(item["id"])["state"] == "landed"


def test_nor_is_work_that_a_reviewer_pushed(world, repo):
    world.agent(review=f"git push -q {repo.origin.path} HEAD:main; echo '{json.dumps(DEFECT)}'")
    item = world.task(code=3)
    assert "reached origin/main" in item["reason"]
    assert stays_open(world, item)


def test_a_gate_that_moves_trunk_has_not_landed_the_work(world):
    repo = world.project("app", gates=[GATE | {"command": "sh check"}], actions={"push": True})
    repo.git("switch", "--detach")
    world.agent("echo 'git branch -f main HEAD' > check")
    item = world.task(code=3)
    assert item["land_blocked"] == "repository_altered"
    assert "without being landed" in item["reason"]
    assert stays_open(world, item)
    world.foundry("queue", "land", item["id"])
    assert world.item(item["id"])["state"] == "landed"


def test_an_agent_cannot_pass_its_commit_off_as_a_landing(world, repo):
    repo.git("switch", "--detach")
    forged = f'{COMMIT} -m "Foundry-Work-Item: $FOUNDRY_WORK_ITEM"'
    item = stopped(world, f"touch new; {forged}; git branch -f main HEAD")
    assert item["state"] == "cancelled"
    assert "reached main" in item["reason"]


def test_the_reviewer_sees_the_source_edit_behind_a_huge_lock_file(world, repo):
    world.agent("seq 400000 > a.lock; echo 'the edit' > z.py")
    prompt = world.prompt(world.task()["id"], "review")
    assert "+the edit" in prompt
    assert "lines for a.lock]" in prompt
