"""Rewording work, moving it up, asking about it and following it up."""

import json

from tests.support.waiting import until
from tests.support.world import COMPLETE, WRITES_A_FILE

COSTS = """echo '{"cost_usd": 0.25}' > "$FOUNDRY_USAGE_FILE\""""
VANDALISM = (
    "rm -f *.txt; echo x > litter; git add -A;"
    " git -c user.name=A -c user.email=a@example.com commit -qm x; git branch -f litter;"
    " git push -q origin HEAD:refs/heads/litter"
)


def test_new_words_and_a_new_order_reach_the_agents(world, repo):
    first, second, third = (world.submit("--offline", objective=it) for it in ("A", "Tpyo", "C"))
    world.foundry("queue", "hold", second, "--offline")
    reword = ("queue", "edit", second, "--offline", "--objective")
    assert "cannot be blank" in world.foundry(*reword, " ", code=1).err
    world.foundry(*reword, "-", stdin="\ufeffMend {{ it }}\r\n")
    world.foundry("queue", "top", third, second, "--offline")
    listed = world.foundry("queue", "--json").json["items"]
    assert [it["objective"] for it in listed] == ["C", "Mend {{ it }}", "A"]

    barrier = world.barrier()
    world.agent(f"{barrier}; {WRITES_A_FILE}")
    world.foundry("queue", "cancel", first, "--offline")
    world.foundry("queue", "release", second)
    barrier.wait()
    assert world.item(third)["state"] == "running"
    for late in (("edit", third, "--objective", "Late"), ("top", second, third)):
        assert "has not started" in world.foundry("queue", *late, code=1).err
    barrier.open()
    assert world.finished(second)["state"] == "landed"

    for stage in ("execution", "review"):
        assert "Mend {{ it }}" in world.prompt(second, stage)
        assert "Tpyo" not in world.prompt(second, stage)
    assert repo.subjects()[0] == "Mend {{ it }}"
    [reworded] = world.events("work_item_reworded", second)
    assert reworded["payload"]["was"] == "Tpyo"


def test_a_question_about_running_work_survives_a_kill_and_a_stop(world, repo):
    working, answering = world.barrier("working"), world.barrier("answering")
    answer = f'cat draft.txt; echo "$FOUNDRY_ACCESS"; {answering}; {COSTS}; {VANDALISM}; true'
    world.agent(f"echo 'So far' > draft.txt; {working}", answer=answer)
    engine = world.engine()
    item = world.submit()
    working.wait()
    asking = world.spawn("queue", "ask", item, "What have you done?")
    answering.wait()
    assert "+So far" in world.prompt(item, "answer")

    engine.kill()
    world.foundry("queue", "stop", item)
    answering.open()
    assert asking.wait() == 0
    assert asking.log.read_text() == "So far\nread_only\n"

    assert world.calls() == ["execution", "answer"]
    shown = world.foundry("queue", "show", item, "--json").json
    assert [(it["question"], it["answer"]) for it in shown["inquiries"]] == [
        ("What have you done?", "So far\nread_only")
    ]
    assert shown["agent_sessions"][-1]["cost"]["provider_usd"] == 0.25
    assert repo.show("draft.txt", shown["preservation_ref"]).strip() == "So far"
    assert "litter" not in {*repo.files(shown["preservation_ref"]), *repo.branches()}
    until(lambda: not list(world.home.steps.iterdir()), "the copy to go")

    world.home.pacing.write_text(json.dumps({"max_usd_per_item": 0.25}))
    assert "item spend cap reached" in world.foundry("queue", "ask", item, "And?", code=1).err


def test_landed_work_is_asked_about_and_followed_up(world):
    world.project("app", {"a.txt": "a\n"})
    world.agent(
        f"{WRITES_A_FILE}; echo 'I kept it small.'",
        COMPLETE | {"summary": "Sound, if slow."},
        answer="echo 'Out of order' >&2; exit 1",
    )
    landed = world.task(objective="Add the importer")
    item = landed["id"]
    assert "Out of order" in world.foundry("queue", "ask", item, "Why?", code=3).err
    world.agent(answer=f"cat {item}.txt")
    assert world.foundry("queue", "ask", item, "Whose?", "--json").json["answer"] == item
    assert world.item(item)["state"] == "landed"

    later = world.foundry("queue", "follow-up", item, "Make it fsat", "--offline", "--json").json
    assert "has not started" in world.foundry("queue", "ask", later["id"], "Why?", code=1).err
    rewording = ("edit", later["id"], "--objective", "Mine")
    for command in (("ask", item, "?"), ("follow-up", item, "Go"), ("top", later["id"]), rewording):
        refused = world.foundry("queue", *command, env={"FOUNDRY_WORK_ITEM": item}, code=1)
        assert "own agents" in refused.err
    world.foundry("queue", "tell", later["id"], "Mind the cache", "--offline")
    world.foundry("queue", "edit", later["id"], "--objective", "Make it fast")

    assert world.finished(later["id"])["builds_on"] == item
    history = ("Add the importer", landed["landed_commit"], "kept it small", "if slow", "Whose?")
    for stage in ("execution", "review"):
        prompt = world.prompt(later["id"], stage)
        assert [it for it in ("Make it fast", *history) if it not in prompt] == []
    world.foundry("queue", "ask", later["id"], "Why?")
    assert "Mind the cache" in world.prompt(later["id"], "answer")


def test_a_question_leaves_a_change_in_the_merge_queue_of_a_shallow_clone(world):
    landing = world.barrier()
    repo = world.project("app", parallel=2, push=True)
    (repo.path / ".git/shallow").write_text(f"{repo.tip()}\n")
    repo.hook("pre-push", str(landing))
    world.agent(answer="ls *.txt")
    item = world.submit()
    landing.wait()
    before = world.item(item)
    assert world.foundry("queue", "ask", item, "Which?").out == f"{item}.txt\n"
    assert before["merge_queue"]
    assert world.item(item) == before
    landing.open()
    assert world.finished(item)["state"] == "landed"
