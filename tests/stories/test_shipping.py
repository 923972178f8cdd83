"""A pull request and a release from the command line, and killed around each outward effect."""

import re

import pytest

from tests.support.kill_sweep import Sweep
from tests.support.releases import installed, make_releasable, tags

OUTWARD = re.compile(r"/git (push|tag): |/process: |/commit: ")


def test_a_task_returns_once_proposed_and_leaves_no_engine(world, repo, github):
    world.foundry("registry", "edit", "app", "--landing", "pr")

    said = world.foundry("task", "app", "Add a file", code=3).out
    world.quiet()

    url = github["pulls"][0]["url"]
    assert f"awaiting merge: {url}" in said
    [item] = world.foundry("queue", "--json").json["items"]
    assert (item["state"], item["pull_request"]["url"]) == ("running", url)
    assert world.foundry("queue").out.count(url) == 1
    github.merge()
    world.foundry("queue", "reconcile")
    assert world.finished(item["id"])["state"] == "landed"
    assert re.search(f"Pull request: +{url}", world.foundry("queue", "show", item["id"]).out)


def test_release_and_pipeline_exit_by_their_outcome(world, repo, github):
    assert "--release true" in world.foundry("release", "app", code=1).err
    make_releasable(world, repo)

    assert "released v2.0.0" in world.foundry("release", "app", "--bump", "MAJOR").out
    assert "no workflow ran" in world.foundry("pipeline", "app", code=3).out
    github.workflow_run("main", "success")
    assert world.foundry("pipeline", "app", "--json").json["state"] == "landed"


class ReleaseSweep(Sweep):
    """By pull request, for every outward effect: a branch, a request, a tag, an install."""

    BLOCKS = ("Commit and Push", "Await Pull Request", "Tag Release", "Install Locally")

    def __init__(self, world, repo, github):
        super().__init__(world)
        self.repo, self.github, self.releases = repo, github, 0
        make_releasable(world, repo)
        world.register("app", landing="pr")
        self.pushes = world.root / "pushes"
        repo.origin.hook("post-receive", f"cut -d' ' -f3 >> {self.pushes}")

    def _submit(self):
        self.releases += 1
        asked = ("release", "app", "--bump", "patch", "--offline", "--no-wait", "--json")
        return self.world.foundry(*asked).json["id"]

    def _engine(self, fatal):
        """Whoever reviews it merges between one engine and the next."""
        engine = super()._engine(fatal)
        if engine.wait() or self.github["pulls"][-1]["state"] != "OPEN":
            return engine
        self.github.merge(len(self.github["pulls"]))
        before, engine = self._log.read_text(), super()._engine(fatal)
        engine.wait()
        self._log.write_text(before + self._log.read_text())
        return engine

    def _check(self, item_id):
        world, origin, versions = self.world, self.repo.origin, range(4, 4 + self.releases)
        item, tag = world.item(item_id), f"v1.2.{versions[-1]}"
        assert item["state"] == "landed", item["reason"]
        assert world.calls(item_id) == ["execution"]
        assert len(self.github["pulls"]) == self.github["calls"].count("pr create") == self.releases
        assert origin.tip(f"{tag}^{{commit}}") == origin.tip()
        assert self.pushes.read_text().split().count(f"refs/tags/{tag}") == 1
        assert len(tags(origin)) == 1 + self.releases
        assert installed(world) == [f"1.2.{patch}" for patch in versions]
        assert origin.branches() == self.repo.branches() == ["main"]

    def _check_nothing_is_left(self):
        assert not [*self.world.home.worktrees.glob("*/*"), *self.world.home.steps.glob("*")]


@pytest.mark.crashes
@pytest.mark.long
def test_a_kill_around_each_outward_effect_repeats_none(world, repo, github):
    sweep = ReleaseSweep(world, repo, github)
    points = [
        it for it in sweep.named_points() if it.startswith(sweep.BLOCKS) and OUTWARD.search(it)
    ]
    points = list(dict.fromkeys(points))
    for effect in ("land-0/git push", "land-0/process", "tag/git tag", "tag/git push"):
        assert any(effect in point for point in points)

    sweep.kill_at(points)

    assert sweep.kills == len(points)
