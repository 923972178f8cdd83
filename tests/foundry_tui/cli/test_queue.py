"""The queue's commands, as a script would use them."""

import socket

from tests.support.waiting import until


def listed(world, *filters):
    return [item["id"] for item in world.foundry("queue", *filters, "--json").json["items"]]


def test_an_empty_home_lists_four_empty_groups_and_creates_nothing(world):
    groups = ["Running", "Queued", "Open — needs a person", "Settled (last 20)"]
    assert world.foundry().out == "\n".join(f"{group}\n  (none)\n" for group in groups)
    assert not world.home.database.exists()


def test_several_ids_at_once_all_change_or_none_does(world, repo):
    world.foundry("pacing", "pause", "--lane", "interactive")
    one, two = world.submit(), world.submit()
    world.foundry("queue", "hold", one[:8], two[3:9], "--origin", "after lunch")
    held = world.item(two)
    assert (held["state"], held["reason"]) == ("held", "held by operator")
    assert held["operator_action"] == {
        "command": "hold",
        "origin": f"host {socket.gethostname()}: after lunch",
        "previous_state": "queued",
        "previous_reason": "lane paused",
    }
    assert world.foundry("queue", "release", one, "--json").json["reason"] == "lane paused"

    refusal = world.foundry("queue", "hold", one, two, code=1).err

    assert f"{two} is held, and hold needs a queued item. You can release or cancel it." in refusal
    assert world.item(one)["state"] == "queued"
    assert (
        "close needs an open item"
        in world.foundry("queue", "close", one, "--reason", "x", code=1).err
    )
    world.foundry("queue", "cancel", one, two)
    history = [
        event["event_type"]
        for event in world.foundry("queue", "show", one, "--json").json["events"]
    ]
    assert history == [
        f"work_item_{name}" for name in ("submitted", "held", "released", "cancelled")
    ]


def test_filters(world, repo):
    world.project("other")
    landed = world.task()["id"]
    preserved = world.task("--no-land", project="other", code=3)["id"]
    later = world.submit("--not-before", "2999-01-31t09:00:00+01:00")
    assert world.item(later)["reason"] == "not before 2999-01-31T08:00:00+00:00"
    assert listed(world) == listed(world, "--since", "1H") == [later, preserved, landed]
    assert listed(world, "--limit", "2") == [later, preserved]
    cut_short = world.foundry("queue", "--limit", "1").out
    assert "needs a person\n  (1 beyond --limit)\n\n" in cut_short
    assert listed(world, "--project", "app") == [later, landed]
    assert listed(world, "--state", "Landed", "--state", "queued") == [later, landed]
    assert listed(world, "--source", f"operator:{socket.gethostname()}", "open") == [preserved]
    assert (
        listed(world, "open", "--source", "sentinel:nightly")
        == listed(world, "--since", "0s")
        == []
    )
    assert "Did you mean 'other'" in world.foundry("queue", "--project", "othr", code=1).err


def test_a_stranded_item_is_released_without_its_dead_dependency(world, repo):
    first = world.submit("--not-before", "1d")
    second = world.submit("--after", first)
    third = world.submit("--after", second)
    assert world.item(second)["reason"] == f"waits on {first}"
    world.foundry("queue", "cancel", first)
    assert world.item(second)["reason"] == f"waits on {first}, which settled cancelled"
    until(lambda: world.item(third)["state"] == "needs_decision")
    assert (
        "release, resume or close"
        in world.foundry("queue", "decide", second, "--decision", "x", code=1).err
    )

    world.foundry("queue", "release", second, third)

    assert world.finished(third)["depends_on"] == [second]
    assert "depends_on" not in world.item(second)
    assert world.calls() == ["execution", "review"] * 2


def test_pacing_show_and_a_cap_that_is_raised_while_work_runs(world, repo):
    world.project("other", repo="acme/other")
    world.home.pacing.write_text('{"max_running": 1}')
    barrier = world.barrier()
    world.agent(f"echo 'Reading the code.'; echo draft > new.txt; {barrier}")
    running = world.submit()
    barrier.wait()
    behind, over_cap = world.submit(), world.submit(project="other")

    view = world.foundry("pacing", "show", "--json").json
    assert (view["max_running"], view["running"], view["paused_lanes"]) == (1, 1, [])
    assert [(it["id"], it["repository"], it["reason"]) for it in view["waiting_items"]] == [
        (behind, str(repo.path), f"repository busy: {running}"),
        (over_cap, "acme/other", "host at capacity 1/1"),
    ]
    assert "execution by scripted" in world.foundry("status").out
    assert "+draft" in world.foundry("queue", "diff", running).out
    following = world.spawn("queue", "log", running, "--follow")
    until(lambda: "Reading the code." in following.log.read_text())

    world.home.pacing.write_text('{"max_running": 2}')
    until(lambda: world.item(over_cap)["state"] == "running")
    barrier.open()
    assert following.wait() == 0
    assert "review by scripted" in following.log.read_text()


def test_an_old_id_does_not_quietly_stand_for_the_newer_work(world, repo):
    world.agent("echo old > a.txt")
    old = world.task("--no-land", code=3)["id"]
    world.quiet()
    world.agent("echo new > a.txt")
    new = world.foundry("--offline", "queue", "resume", old, "--no-wait", "--json").json["id"]
    assert f"Sent to {new}" in world.foundry("queue", "tell", old, "Be brief").out
    world.finished(new)
    assert f"It went on as {new}" in world.foundry("queue", "diff", old).err

    assert f"{old} went on as {new}, whose newer work" in world.foundry("queue", "land", old).err
    assert repo.show("a.txt") == "old"
    assert (world.item(new)["left_out"], "left_out" in world.item(old)) == (True, False)
    shown = world.foundry("queue", "show", new).out
    assert ("which left it out" in shown, "Left out: " in shown) == (True, True)
    assert repo.git("show", f"{world.item(new)['archived_as']}:a.txt") == "new"
    assert "was left out when" in world.foundry("queue", "land", new, code=1).err
    assert f"{old[:11]} landed: Add a file" in world.foundry("history").out
