"""Six units, six endings, and a kill on the way."""

from tests.support.buckets import WRITES_ITS_FILE, script_units, statuses, write_units
from tests.support.repo import Repo
from tests.support.world import DEFECT, QUESTION

BRANCH = "foundry/app-20270105"
ENDINGS = ["merged", "review-rejected", "review-escalated", "blocked", "failed", "merge-conflict"]


def test_six_endings_across_a_kill_and_midnight_with_the_remote_untouched(
    world, repo, clock, monkeypatch
):
    monkeypatch.setenv("TZ", "UTC")
    world.register("app", push=True)
    clock.set("2027-01-05T23:50:00Z")
    units = write_units(world.root / "units", 6)
    first, second = units / "UNIT-01.md", units / "UNIT-02.md"
    first.write_bytes(b"\xef\xbb\xbf" + first.read_bytes())
    second.write_bytes(second.read_bytes().replace(b"\n", b"\r\n"))
    saved = {path: path.read_bytes() for path in sorted(units.iterdir())}
    trunk, remote = repo.tip(), repo.origin.git("for-each-ref")
    midway, last_review = world.barrier("midway"), world.barrier("last-review")
    script_units(
        world,
        {3: f"{midway}; {WRITES_ITS_FILE}", 5: "touch broken"},
        {
            2: DEFECT,
            3: "echo It looks fine to me",
            4: QUESTION,
            6: f"""{last_review}; echo '{{"verdict": "complete"}}'""",
        },
    )
    command = ("bucket", "run", "app", "--units", units)

    engine, watcher = world.engine(), world.spawn(*command)
    midway.wait()
    assert statuses(units) == [*ENDINGS[:2], "in-progress", "open", "open", "open"]
    for process in (watcher, engine):
        process.kill()
        process.wait()
    clock.set("2027-01-06T00:10:00Z")
    midway.open()
    world.engine()
    watcher = world.spawn(*command)
    last_review.wait()
    assert statuses(units)[-1] == "agent-code-complete"
    repo.git("worktree", "add", world.root / "owner", BRANCH)
    Repo(world.root / "owner").commit({"UNIT-06.txt": "The owner's own.\n"}, "Get there first")
    last_review.open()

    assert watcher.wait() == 3
    assert statuses(units) == ENDINGS
    for (path, before), ending in zip(saved.items(), ENDINGS, strict=True):
        assert path.read_bytes() == before.replace(b"open", ending.encode(), 1)
    assert (repo.tip(), repo.status(), repo.origin.git("for-each-ref")) == (trunk, "", remote)
    assert [name for name in repo.branches() if name.startswith("foundry/")] == [BRANCH]
    assert repo.git("log", "--first-parent", "--format=%s", BRANCH).splitlines() == [
        "Get there first",
        "Merge UNIT-01: Greet in café 01",
        "Start",
    ]
    assert repo.subjects(f"{BRANCH}~1^2") == ["UNIT-01: Greet in café 01", "Start"]
    assert world.calls() == ["execution", "review"] * 6
    said = watcher.log.read_text()
    for line in (
        f"Continuing on {BRANCH}",
        f"Bucket branch: {BRANCH}   (NOT pushed — local only)",
        f"  - UNIT-01 {repo.tip(f'{BRANCH}~1')[:12]}",
        "REVIEW-REJECTED (1):\n  - UNIT-02 — It drops the last record.",
        "  - UNIT-03 — the reviewer gave no verdict",
        "BLOCKED (1):\n  - UNIT-04 — Keep the old format?",
        "FAILED (1):\n  - UNIT-05 — required gate failed: check",
        f"  - UNIT-06 — trunk_moved_conflict: rebasing onto {BRANCH} conflicts",
    ):
        assert line in said
    owed = world.foundry("queue", "open", "--json").json["items"]
    assert sorted(it["objective"][:7] for it in owed) == [f"UNIT-0{n}" for n in range(2, 7)]


def test_an_invalid_bucket_is_named_file_by_file_and_refused(world, repo):
    units = write_units(world.root / "units", 3, u1="depends_on: [UNIT-02]\n")
    (units / "UNIT-03.md").write_text("---\nid: UNIT-03\nstatus: open\nupdated: today\n---\n")

    checked = world.foundry("bucket", "validate", "app", "--units", units, code=1)
    refused = world.foundry("bucket", "run", "app", "--units", units, code=1)

    for said in (checked.out, refused.err):
        assert "UNIT-03.md: title is missing" in said
        assert "UNIT-03.md: it has no '## Acceptance Criteria' section" in said
    assert "UNIT-01.md: it depends on UNIT-02, which sorts later" in checked.err
    assert (repo.branches(), world.calls(), statuses(units)) == (["main"], [], ["open"] * 3)


def test_a_bucket_whose_units_all_merge_exits_0_and_reports_as_json(world, repo):
    units = write_units(world.root / "units", 1)
    named = ("app", "--units", units, "--json")

    run = world.foundry("bucket", "run", *named).json

    assert (run["tally"], run["units"][0]["merge_commit"]) == (
        {"merged": 1},
        repo.tip(run["branch"]),
    )
    status = world.foundry("bucket", "status", *named).json
    assert (status["run"], status["units"][0]["status"]) == (run, "merged")
