"""Foundry publishes its own commits and never the owner's, and notices a push by hand."""

import pytest

from engine.control.projects import gates
from engine.control.projects.health import health_of
from engine.control.work import queue
from engine.gateways.git.commands import Git
from stores.settings.gates import Gate
from stores.work.items import Section


async def test_the_gates_commit_goes_out_with_the_first_landing(store, world, task):
    repo = world.project("app", gates=(), push=True)
    project = store.registry.read().get("app")
    gates.write_gates(project, (Gate(name="check", command="true", required=True),))
    await gates.commit_gates(store, project)
    assert (await health_of(store, project)).concerns == ()
    preserved = await task(no_land=True)
    assert preserved.outcome.preservation_ref in repo.origin.branches()
    assert (await task()).outcome.pushed
    assert repo.origin.subjects() == ["Add a file", "Add quality gates", "Start"]


async def test_what_landed_while_push_was_off_goes_out_with_the_next(store, world, repo, task):
    first = await task()
    world.register("app", push=True)
    second = await task()
    assert repo.origin.tip() == second.outcome.landed_commit
    assert (await queue.detail(store, first.id)).item.outcome.pushed


@pytest.mark.parametrize("deed", ["amends", "commits on top", "takes it off origin"])
async def test_nothing_goes_out_after_the_owner(world, repo, task, deed):
    start = repo.tip()
    world.register("app", push=deed == "takes it off origin")
    await task()
    if deed == "amends":
        repo.write({"README.md": repo.show("README.md") + " Private."})
        repo.git("commit", "--all", "--amend", "--no-edit")
    elif deed == "commits on top":
        repo.commit({"private": ""})
    else:
        repo.origin.git("update-ref", "refs/heads/main", start)
    world.register("app", push=True)
    assert "not pushed: main has unpushed commits" in (await task()).reason
    await task(no_land=True)
    assert (repo.origin.tip(), repo.origin.branches()) == (start, ["main"])


@pytest.mark.parametrize("rebased", [False, True])
async def test_a_push_by_hand_is_noticed(store, world, task, monkeypatch, rebased):
    repo = world.project("app", push=True)
    repo.commit({"private": ""})
    first = await task()
    assert (await queue.detail(store, first.id)).item.outcome.pushed is False
    if rebased:
        repo.colleague().publish({"theirs": ""})
        repo.git("pull", "--rebase", "origin", "main")
    repo.git("push", "origin", "main")
    repo.commit({"more": ""})
    second = await task()

    shown = world.foundry("queue", "show", first.id, "--json").json
    assert (shown["pushed"], "not pushed" in shown["reason"]) == (True, False)
    monkeypatch.delattr(Git, "ask")  # Until the remote moves again, a listing runs no git.
    rows = (await queue.overview(store, {Section.SETTLED: 5}))[Section.SETTLED]
    assert {it.item.id: it.item.outcome.pushed for it in rows} == {first.id: True, second.id: False}
