"""Whole tasks on the real cluster, while its parts are killed."""

import json
import signal
from pathlib import Path

import pytest

from engine.gateways.nomad.jobs import specification
from stores.settings.hosts import Pool
from tests.cluster.farm import NODE
from tests.support.executor_contract import LEAVES_DAEMONS, STAYS
from tests.support.repo import GATE
from tests.support.waiting import until
from tests.support.world import WRITES_A_FILE

pytestmark = pytest.mark.cluster
ITEM = "$FOUNDRY_WORK_ITEM"
READS_LOG = """#!/bin/sh
case $FOUNDRY_STAGE-$FOUNDRY_ATTEMPT in
review-*) echo '{"verdict": "complete"}';;
*-1) touch broken;;
*) rm broken; cp "$(sed -n 's/^Its full output is in //p')" read;;
esac
"""


def activity(world):
    return " ".join(map(str, world.query("SELECT summary FROM steps")))


def worktree_of(world, item):
    return Path(world.item(item)["worktree"])


def landed(world, item):
    done = world.finished(item)
    assert done["state"] == "landed", done["reason"]
    return done


def test_eight_tasks_land_once_though_the_engine_the_server_and_a_worker_are_killed(farm, cluster):
    world, working = farm.world, farm.barrier()
    repo = farm.project(parallel=8)
    farm.pools(farm={"give_up_after_secs": 600, "resources": {"cpu": 300, "memory_mb": 64}})
    begins = f"{farm.note(f'began {ITEM} {NODE} $(cat {ITEM}.draft 2>/dev/null)')}"
    world.agent(f"{begins}; echo {NODE} >> {ITEM}.draft; echo begun; {working}; {WRITES_A_FILE}")
    engine = world.engine()
    items = [world.submit(objective=f"Add file {number}") for number in range(8)]
    try:
        until(lambda: len(farm.notes("began")) == 8, "eight agents")
    except AssertionError as error:
        reasons = [world.item(item)["reason"] for item in items]
        error.add_note(f"{farm.notes()}\n{reasons}\n{activity(world)}\n{engine.log.read_text()}")
        raise
    first_on = dict(farm.notes("began"))
    assert set(first_on.values()) == {"w1", "w2"}
    until(lambda: all((worktree_of(world, it) / f"{it}.draft").exists() for it in items), "saves")

    engine.send_signal(signal.SIGKILL)
    engine.wait()
    world.engine()
    cluster.server.power_off()
    until(lambda: "cannot be reached" in activity(world), "the reason to be shown")
    cluster.start()
    until(lambda: "waiting for pool" not in activity(world), "every link to be back")
    dead = min(cluster.workers, key=list(first_on.values()).count)
    cluster.workers[dead].power_off()
    until(lambda: f"{dead} is out of reach" in activity(world), "the reason to be shown")
    farm.pools(farm={"give_up_after_secs": 1, "resources": {"cpu": 100, "memory_mb": 64}})
    moved = [item for item in items if first_on[item] == dead]
    until(lambda: len(farm.notes("began")) == 8 + len(moved), "the dead node's work to move")
    farm.pools(farm={"resources": {"cpu": 100, "memory_mb": 64}})
    cluster.start()
    working.open()

    for item in items:
        landed(world, item)
    [alive] = set(cluster.workers) - {dead}
    assert sorted(farm.notes("began")[8:]) == sorted([item, alive, dead] for item in moved)
    for item in items:
        assert world.calls(item) == ["execution"] * (1 + (item in moved)) + ["review"]
        assert repo.show(f"{item}.draft").split() == [dead] * (item in moved) + [alive]
        assert repo.git("log", "--format=%B", "main").count(item) == 1
    assert len(repo.subjects()) == 9
    assert farm.is_left_clean()


def test_an_engine_killed_at_each_turn_of_a_conversation_repeats_nothing(farm):
    world, fatal = farm.world, farm.world.root / "fatal"
    repo = farm.project()
    world.agent(f"echo once; {WRITES_A_FILE}")
    item = world.submit("--offline")

    for point in ("submitted", "order before", "order sent", "saved", "ended", "recorded"):
        fatal.write_text(f"Execute Plan/remote: {point} #1")
        env = {"FOUNDRY_CRASH_LOG": str(world.root / "passed"), "FOUNDRY_CRASH_AT": str(fatal)}
        assert world.spawn("headless", "--until-idle", env=env).wait() == -signal.SIGKILL, point
    world.engine()

    landed(world, item)
    assert (world.calls(), repo.show(f"{item}.txt")) == (["execution", "review"], item)
    assert [it.read_text() for it in world.home.agent_sessions.glob("*.jsonl")].count("once\n") == 1
    assert farm.is_left_clean()


def test_what_a_node_finishes_after_it_was_given_up_is_ignored(farm, cluster):
    world, first, second = farm.world, farm.barrier("first"), farm.barrier("second")
    repo = farm.project()
    farm.pools(farm={"give_up_after_secs": 1})
    stale = f"echo saved > work; {farm.note(NODE)}; {first}; echo stale | tee work > stale"
    world.agent(f"if [ -e work ]; then {second}; else {stale}; {farm.note('finished')}; fi")
    item = world.submit()
    first.wait()
    until((worktree_of(world, item) / "work").exists, "a save")
    [[node]] = farm.notes()

    cluster.workers[node].kill_agent()
    second.wait()
    farm.pools(farm={})
    first.open()
    until(lambda: ["finished"] in farm.notes(), "the agent that was given up")
    cluster.start()
    until(lambda: not cluster.workers[node].commands(), "its job to be stopped")
    second.open()

    landed(world, item)
    assert (repo.show("work"), "stale" in repo.files()) == ("saved", False)


def test_the_owner_watches_answers_interrupts_and_stops_an_agent(farm):
    world, first, second = farm.world, farm.barrier("first"), farm.barrier("second")
    repo = farm.project(questions=True)
    spends = """echo '{"cost_usd": 0.25}' > "$FOUNDRY_USAGE_FILE\""""
    asks = f'echo "Which colour?" > "$FOUNDRY_QUESTION_FILE"; echo pondering; touch half; {first}'
    goes_on = f"{LEAVES_DAEMONS}; touch more; {second}"
    world.agent(f"{spends}; if [ -e half ]; then {goes_on}; else {asks}; fi")
    item = world.submit()

    until(lambda: world.item(item).get("questions"), "the question")
    until(lambda: "pondering" in world.foundry("queue", "log", item).out, "the transcript")
    world.foundry("queue", "tell", item, "Make it blue.", "--now")
    second.wait()
    world.foundry("queue", "stop", item)

    stopped = world.finished(item)
    assert not [argv for argv in farm.commands() if "sleep" in argv[0]]
    assert "Make it blue." in world.prompt(item)
    assert {"half", "more"} <= repo.files(stopped["preservation_ref"])
    assert world.query("SELECT total(usd) FROM agent_sessions") == [0.5]
    assert farm.is_left_clean()


def test_a_stop_does_not_wait_for_a_server_that_is_away(farm, cluster):
    world, working = farm.world, farm.barrier()
    farm.project()
    world.agent(f"{LEAVES_DAEMONS}; {working}")
    world.engine()
    item = world.submit()
    working.wait()
    cluster.server.power_off()

    world.foundry("queue", "stop", item)

    assert world.finished(item)["state"] == "cancelled"
    assert farm.commands()
    cluster.start()
    assert farm.is_left_clean()


def test_setup_stays_warm_on_its_worker_and_gates_see_only_the_commit(farm, cluster):
    world = farm.world
    setup = f"{farm.note(f'setup {NODE}')}; mkdir -p deps; cat .env > deps/installed"
    build = {"name": "build", "command": "test ! -e sneaked.o && touch built.o", "required": True}
    gates = [build, GATE | {"command": "test -e built.o && grep key deps/installed"}]
    files = {".gitignore": "*.o\n.env\n"}
    repo = farm.project(files=files, gates=gates, setup_command=setup, warm=["deps"], copy=[".env"])
    repo.write({".env": "key"})
    farm.pools(farm={"only_on": "w1"})
    proposes = "mkdir -p .foundry; echo 'Say it well' > .foundry/commit-message"
    looks = farm.note(f"agent {NODE} $(ls deps)")
    world.agent(f"{looks}; touch sneaked.o deps/planted; {proposes}; {WRITES_A_FILE}")
    first = world.task()
    busy = specification(Pool(**cluster.pool(only_on="w2")), "busy", STAYS.split())
    cluster.call("POST", "jobs", Job=busy)  # Left to itself, Nomad fills a busy worker first.
    farm.pools(farm={})

    second = world.task()

    assert farm.notes("setup") == [["w1"]]
    assert farm.notes("agent") == [["w1", "installed"]] * 2
    assert repo.subjects()[0] == "Say it well"
    assert repo.files() - repo.files("main~2") == {f"{it['id']}.txt" for it in (first, second)}
    secret = repo.git("hash-object", ".env")
    assert secret not in repo.git("cat-file", "--batch-all-objects", "--batch-check")


def test_a_gate_and_its_fix_run_on_a_pool_of_their_own_which_sets_itself_up(farm):
    world = farm.world
    checks = f"{farm.note(NODE)}; test -e installed -a -e fixed"
    gate = GATE | {"command": checks, "fix_command": "touch fixed", "run_on": "mac"}
    repo = farm.project(gates=[gate], setup_command="touch installed", run_on=None)
    farm.pools(mac={"only_on": "w2"})

    item = world.task()

    assert farm.notes() == [["w2"], ["w2"]]
    assert repo.files() - repo.files("main~") == {"fixed", f"{item['id']}.txt"}


def test_a_repair_can_read_the_gate_log_that_its_prompt_names(farm):
    world = farm.world
    gate = GATE | {"command": "test ! -e broken || { seq 5000; exit 1; }"}
    repo = farm.project(gates=[gate], repairs=1)
    program = farm.cluster.install("reads-log", READS_LOG)
    world.providers(scripted={"command": [program.name]})

    assert world.task()["state"] == "landed"
    assert repo.show("read").split() == [str(number) for number in range(1, 5001)]


def test_a_gate_that_waits_to_be_alone_says_so_and_can_be_stopped(farm, cluster):
    world, gating = farm.world, farm.barrier()
    farm.project(gates=[GATE | {"command": str(gating), "exclusive": True}], parallel=2)
    farm.pools(farm={"only_on": "w1"})
    first = world.submit()
    gating.wait()
    second = world.submit(objective="Add another")
    until(lambda: "waiting for another exclusive gate on w1" in activity(world), "the reason")

    world.foundry("queue", "stop", second)

    assert world.finished(second)["state"] == "cancelled"
    runs = cluster.workers["w1"].home / ".foundry-worker/runs"
    until(lambda: not list(runs.glob("*/waited")), "the worker to have ended it in good order")
    gating.open()
    landed(world, first)


def test_a_workers_sandbox_holds_its_setup_agents_and_gates(farm, cluster):
    world = farm.world
    for worker in cluster.workers.values():
        (worker.home / "login").write_text("the worker's own")
    held = f"! cat ~/login && ! touch {farm.shared}/escaped && git log -1 && test -d $TMPDIR"
    repo = farm.project(gates=[GATE | {"command": held}], gate_sandbox=True, setup_command=held)
    answer = json.dumps({"verdict": "complete"})
    acts = f"if [ $FOUNDRY_STAGE = review ]; then echo '{answer}'; else touch made; fi"
    program = cluster.install("held-agent", f"#!/bin/sh\n{held} && {acts}\n")
    world.providers(scripted={"command": [program.name], "gate_sandbox": True})

    assert world.task()["state"] == "landed"
    assert "made" in repo.files()


def test_what_a_pool_cannot_run_is_refused_before_any_spend(farm):
    world = farm.world
    repo = farm.project(setup_command="echo no compiler >&2; exit 4")
    assert "exited 4: no compiler" in world.task(code=None)["reason"]

    world.register("app", setup_command=None)
    world.providers(scripted={"command": ["not-on-workers"]})
    assert "not-on-workers was not found" in world.task(code=None)["reason"]

    world.providers(scripted={"command": None, "acp": ["/bin/sh"]})
    refused = world.foundry("task", "app", "Add a file", code=None)
    assert "an ACP agent needs" in " ".join((refused.out + refused.err).split())

    world.providers(scripted={})
    repo.publish({".hone-gates.json": json.dumps({"gates": [GATE | {"run_on": "fram"}]})})
    assert "runs on fram" in world.foundry("gates", "app").out
    assert "gate 'check' has a bad run_on. Unknown pool 'fram'" in world.task(code=None)["reason"]

    repo.publish({".gitmodules": "", ".hone-gates.json": json.dumps({"gates": [GATE]})})
    assert "has submodules" in world.task(code=None)["reason"]
    assert world.calls() == []
