"""Ten tasks on a real package, with its own tests for a gate. Only one needs its owner."""

import os
import shlex
import subprocess
import sys
import tarfile

import pytest

from tests.support import inflection_agent
from tests.support.inflection_agent import JOBS, MODULE, QUESTION, with_function
from tests.support.repo import Repo
from tests.support.waiting import until

USERS_ENVIRONMENT = dict(os.environ)  # For pip, which needs its configuration and its cache.
CAUSES = {
    "red": ["first", "gates"],
    "defect": ["first", "review"],
    "conflict": ["first", "conflict"],
}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The files of its source distribution."""
    folder = tmp_path_factory.mktemp("sdist")
    download = ("download", "--no-deps", "--no-binary=inflection", "inflection==0.5.1")
    subprocess.run(
        [sys.executable, "-m", "pip", *download], cwd=folder, env=USERS_ENVIRONMENT, check=True
    )
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        files = [member for member in archive if member.isfile()]
        return {it.name.partition("/")[2]: archive.extractfile(it).read() for it in files}


def colleague_adds_a_function(repo, job):
    """In the very place that the job is writing to. A landing may beat the push."""
    clone = repo.colleague()
    source = (clone.path / MODULE).read_text()
    clone.commit({str(MODULE): with_function(source, f"{job.name}_too", "word * 2", job.before)})

    def pushed():
        clone.git("pull", "--rebase")
        return not subprocess.run(["git", "push", "-q"], cwd=clone.path).returncode

    until(pushed, "the colleague's push")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("parallel", [None, 1], ids=["as set up", "in turn"])
def test_nine_land_untouched_and_one_asks(world, package, parallel):
    repo = Repo.create(world.root / "inflection", package | {".gitignore": "__pycache__/\n"})
    barriers = {job: world.barrier(job.name) for job in JOBS if job.fate == "conflict"}
    prompt = '"$scripts/$FOUNDRY_WORK_ITEM.$FOUNDRY_STAGE.prompt"'
    agent = shlex.join([sys.executable, "-I", inflection_agent.__file__, str(world.root)])
    agent = f"{agent} < {prompt}"
    waits = [
        f"if grep -q '{job.objective}' {prompt}; then {it}; fi" for job, it in barriers.items()
    ]
    world.agent("\n".join([*waits, agent]), agent, gates=agent)

    world.foundry("setup", "--yes", "--agent", "scripted", cwd=repo.path)
    repo.git("push", "origin", "main")
    in_turn = ("--parallel", parallel) if parallel else ()
    (cache := world.root / "cache").mkdir()  # Where the flaky test remembers its first run.
    allowed = ("--gate-write", cache)
    world.foundry("registry", "edit", "inflection", "--push", "true", *allowed, *in_turn)

    ids = {job: world.submit(project="inflection", objective=job.objective) for job in JOBS}
    for job, barrier in barriers.items():
        barrier.wait()
        colleague_adds_a_function(repo, job)
        barrier.open()
    for item_id in ids.values():
        world.finished(item_id)

    shown = {job: world.foundry("queue", "show", it, "--json").json for job, it in ids.items()}
    assert {
        job.name: (item["state"], [attempt["cause"] for attempt in item["attempts"]])
        for job, item in shown.items()
    } == {
        job.name: (
            "needs_decision" if job.fate == "question" else "landed",
            CAUSES.get(job.fate, ["first"]),
        )
        for job in JOBS
    }
    [asks] = [ids[job] for job in JOBS if job.fate == "question"]
    needs_you = world.foundry("queue", "open").out
    assert (needs_you.count("wi_"), asks in needs_you, QUESTION in needs_you) == (1, True, True)

    stats = world.foundry("stats", "--json").json
    counts = [stats[key] for key in ("landed_first_time", "landed_after_repair", "needed_owner")]
    assert counts == [2, 7, 1]
    assert stats["flaky_gates"] == [{"project": "inflection", "gate": "test", "count": 1}]

    # No review was paid for a red attempt, and a resolved conflict was reviewed again.
    reviews = {job.name: world.calls(item_id).count("review") for job, item_id in ids.items()}
    assert reviews == {job.name: 1 + (job.fate in ("defect", "conflict")) for job in JOBS}

    trunk = repo.origin.show(MODULE)
    for job in JOBS:
        assert (f"    return {job.mended or job.body}\n" in trunk) is (job.fate != "question")
    assert all(f"def {job.name}_too(" in trunk for job in barriers)
    world.foundry("validate", "inflection")
