"""The block contract, shown with blocks made up for the purpose."""

import asyncio
from datetime import timedelta
from functools import partial

import pytest

from engine.control.activity import emit, traces
from engine.control.work import item_controls, pacing, queue
from engine.core import Emit, Mutator, Observer, Outcome, RetryPolicy, Scatter, Wait, claim
from engine.core.dispatcher import MOST_CRASHES
from engine.core.journal import Journal
from engine.core.payloads import Gathered
from engine.core.recording import root_envelope
from engine.formations.catalog import build_router
from engine.formations.emission import emit_root
from engine.formations.formation import Formation
from engine.work.admission import Ticket, WorkRoot
from stores import events, marks, times
from stores.dispatch import steps
from stores.errors import FoundryError, Refused
from stores.events import Payload, Throttle
from stores.settings.registry import Project
from stores.work import items
from stores.work.items import Kind, Lane, Section
from stores.work.source import Source
from tests.support.engine import engine_running, finished, fresh, run_until_idle
from tests.support.waiting import eventually


class A(Payload):
    EVENT = "a"
    tag: str = ""


class B(A):
    EVENT = "b"


class C(A):
    EVENT = "c"


class Reduced(Gathered):
    EVENT = "reduced"


def block(name, on, act=lambda payload, step: Outcome("ok"), base=Observer, **members):
    async def run(self, payload, step):
        result = act(payload, step)
        return await result if asyncio.iscoroutine(result) else result

    return type("Made", (base,), {"name": name, "sinks_on": (on,), "run": run, **members})()


def emitting(*emits):
    return lambda payload, step: Outcome("ok", emits)


def raising(error):
    def act(payload, step):
        raise error

    return act


def as_work(payload):
    return {payload: WorkRoot(lambda root: Ticket(Kind.WORKFLOW, "test"))}


async def start(store, formation, project="p", **envelope):
    """Returns the root event and, if it is a work root, its item."""
    router = build_router(store, [formation])

    def begin(tx):
        root = emit_root(tx, router, "a", {}, root_envelope(project, **envelope))
        return root, items.with_root(tx, root.id)

    return await store.db.transaction(begin)


async def run(store, formation, **envelope):
    root, _ = await start(store, formation, **envelope)
    await run_until_idle(store, [formation])
    return await traces.trace(store, root.id)


def ran(trace):
    return [(span.step.block, span.trigger.payload.get("tag", "")) for span in trace.blocks]


def event(trace, event_type):
    [found] = [each for each in trace.events if each.event_type == event_type]
    return found


async def test_steps_run_depth_first_and_declining_leaves_none(store):
    blocks = [
        block("first", A, emitting(B(tag="1"), B(tag="2"))),
        block("second", A),
        block("on b", B, lambda b, step: Outcome("ok", [C(tag=b.tag)])),
        block("on c", C, accepts=lambda self, c: c.tag == "1"),
    ]
    trace = await run(store, Formation(blocks))
    assert ran(trace) == [
        ("first", ""),
        ("on b", "1"),
        ("on c", "1"),
        ("on b", "2"),
        ("second", ""),
    ]


async def test_both_span_rules_causation_and_source(store):
    source, other = Source.parse("sentinel:nightly"), Source.parse("campaign:x")
    blocks = [
        block("peer", A, emitting(B())),
        block("opener", B, emitting(Emit(C(), source=other))),
    ]
    trace = await run(store, Formation(blocks, span_openers=[C]), source=source)
    a, b, c = (event(trace, name) for name in "abc")
    assert (b.span_id, b.parent_span_id) == (a.span_id, None)
    assert (c.span_id != a.span_id, c.parent_span_id) == (True, trace.blocks[1].step.span_id)
    assert [e.causation_id for e in (a, b, c)] == [None, a.id, b.id]
    assert [e.source for e in (a, b, c)] == [source, source, other]
    assert trace.spans[0].blocks[1].children[0].opener == c


@pytest.mark.parametrize(
    ("traceparent", "joins"),
    [(f"00-{'a' * 32}-{'b' * 16}-01", True), (f"00-{'0' * 32}-{'b' * 16}-01", False), ("x", False)],
)
async def test_a_valid_traceparent_is_joined(store, monkeypatch, traceparent, joins):
    monkeypatch.setenv("TRACEPARENT", traceparent)
    root = await emit.emit(store, "anything", "p", {})
    assert ((root.trace_id, root.parent_span_id) == ("a" * 32, "b" * 16)) is joins


@pytest.mark.parametrize(
    ("throttle", "tag"), [(Throttle.FULL, "real"), (Throttle.DRY_RUN, "simulated")]
)
async def test_a_dry_run_simulates_mutators_and_runs_observers(store, throttle, tag):
    def simulate(self, payload, step):
        return Outcome("ok", [C(tag="simulated")])

    blocks = [
        block("looks", A, emitting(B())),
        block("changes", B, emitting(C(tag="real")), base=Mutator, simulate=simulate),
        block("looks again", C),
    ]
    trace = await run(store, Formation(blocks), throttle=throttle)
    assert ran(trace)[-1] == ("looks again", tag)
    assert {each.throttle for each in trace.events} == {throttle}


@pytest.mark.parametrize(("retries", "state", "emitted"), [(1, "failed", "no"), (2, "ok", "yes")])
async def test_a_retry_policy_covers_raising_and_failing_and_keeps_the_last_result(
    store, retries, state, emitted
):
    results = [RuntimeError(), Outcome("", [B(tag="no")], False), Outcome("", [B(tag="yes")])]

    def flaky(payload, step):
        if isinstance(result := results.pop(0), Exception):
            raise result
        return result

    policy = RetryPolicy(retries, timedelta(milliseconds=10))
    trace = await run(store, Formation([block("flaky", A, flaky, retry=policy)]))
    assert (trace.blocks[0].step.state, event(trace, "b").payload["tag"]) == (state, emitted)


@pytest.mark.parametrize(
    ("error", "state"), [(Refused("too late"), "stood_down"), (KeyError(), "failed")]
)
async def test_a_change_that_raises_takes_the_whole_outcome_with_it(store, error, state):
    def refuse(tx):
        raise error

    changes = [lambda tx: marks.put(tx, "half done", 1), refuse]
    trace = await run(
        store, Formation([block("x", A, lambda *_: Outcome("ok", [B()], changes=changes))])
    )
    assert trace.blocks[0].step.state == state
    assert "b" not in [each.event_type for each in trace.events]
    assert await store.db.read(lambda tx: marks.get(tx, "half done")) is None


async def test_a_block_that_raises_fails_its_item_and_drops_the_rest(store):
    formation = Formation(
        [block("breaks", A, raising(FoundryError("no luck"))), block("next", A)],
        work_roots=as_work(A),
    )
    _, item = await start(store, formation)
    await run_until_idle(store, [formation])
    item = await fresh(store, item)
    assert (item.state, item.reason, item.execution_completed) == ("failed", "no luck", True)
    assert ran(await traces.trace(store, item.id)) == [("breaks", "")]


async def test_a_pending_step_of_an_unknown_block_fails(store):
    root, _ = await start(store, Formation([block("since removed", A)]))
    await run_until_idle(store, [Formation([])])
    [span] = (await traces.trace(store, root.id)).blocks
    assert (span.step.state, "has no block 'since removed'" in span.step.summary) == (
        "failed",
        True,
    )


async def test_a_step_that_keeps_killing_the_engine_is_failed_instead_of_run(store):
    formation = Formation([block("fatal", A, raising(AssertionError("it was run")))])
    root, _ = await start(store, formation)
    for _ in range(MOST_CRASHES):  # Each claim is an engine that took the step and died.
        await store.db.transaction(lambda tx: claim.claim_next(tx, root.id))
    await run_until_idle(store, [formation])
    [span] = (await traces.trace(store, root.id)).blocks
    assert span.step.summary == f"the engine died {MOST_CRASHES} times running in 'fatal'"


async def test_stopping_in_good_order_is_no_death_and_the_journal_skips_what_was_done(store):
    effects, entered = [], asyncio.Event()

    async def act(payload, step):
        async def effect():
            effects.append("done")
            return 7

        value = await step.journal.once("effect", int, effect)
        if not entered.is_set():
            entered.set()
            await asyncio.Event().wait()
        return Outcome(str(value))

    formation = Formation([block("slow", A, act)])
    root, _ = await start(store, formation)
    async with engine_running(store, [formation]):
        await entered.wait()
    await run_until_idle(store, [formation])
    [span] = (await traces.trace(store, root.id)).blocks
    assert (span.step.summary, span.step.deaths, effects) == ("7", 0, ["done"])


async def test_a_wait_frees_the_slot_keeps_the_repository_and_ends_when_woken(store):
    store.home.create()
    store.home.pacing.write_text('{"max_running": 1}')
    answered = []

    def ask(payload, step):
        return Outcome("ok") if answered or step.event.project == "other" else Wait("asks you")

    formation = Formation([block("asks", A, ask)], work_roots=as_work(A))
    started = [await start(store, formation, project) for project in ("p", "p", "other")]
    waiting, behind, elsewhere = (item for _, item in started)
    await run_until_idle(store, [formation])
    assert [
        (i.state, i.reason) for i in [await fresh(store, i) for i in (waiting, behind, elsewhere)]
    ] == [
        ("running", "asks you"),
        ("queued", f"repository busy: {waiting.id}"),
        ("landed", "ok"),
    ]
    answered.append(True)
    await item_controls.stop(store, [waiting.id])
    await run_until_idle(store, [formation])
    assert [(await fresh(store, item)).state for item in (waiting, behind)] == [
        "cancelled",
        "landed",
    ]


async def test_an_idle_engine_stays_for_a_wait_that_only_time_will_end(store):
    waits = [Wait("usage limit", times.now() + timedelta(milliseconds=300))]
    formation = Formation(
        [block("x", A, lambda *_: waits.pop() if waits else Outcome("ok"))], work_roots=as_work(A)
    )
    _, item = await start(store, formation)
    await run_until_idle(store, [formation])
    assert (await fresh(store, item)).state == "landed"


async def test_a_stop_waits_for_a_step_that_is_past_the_point_of_no_return(store):
    past, go_on = asyncio.Event(), asyncio.Event()

    async def land(payload, step):
        await step.pass_point_of_no_return()
        past.set()
        await go_on.wait()
        return Outcome("landed", [B()])

    formation = Formation([block("lands", A, land), block("after", B)], work_roots=as_work(A))
    root, item = await start(store, formation)
    async with engine_running(store, [formation]):
        await past.wait()
        await item_controls.stop(store, [item.id])
        await emit.emit(store, "nudge", "p", {})
        await eventually(lambda: _only_chain_left(store, root.id))
        go_on.set()
        await finished(store, item)
    states = [span.step.state for span in (await traces.trace(store, item.id)).blocks]
    assert states == ["ok", "stood_down"]


async def _only_chain_left(store, root_id):
    """Shows that the engine has taken a turn since the stop was asked for."""
    return [workflow.event_id for workflow in await traces.active(store)] == [root_id]


def scattering(*projects):
    spec = Scatter([Emit(B(), project=name) for name in projects], [C], Reduced, {"kept": 1})
    return block("scatters", A, lambda *_: Outcome("ok", scatter=spec))


async def test_children_run_side_by_side_and_one_that_fails_is_reported_missing(store):
    together = asyncio.Barrier(3)

    async def child(payload, step):
        await together.wait()
        if step.event.project == "bad":
            raise FoundryError("broke")
        return Outcome("ok", [C()])

    blocks = [scattering("x", "bad", "y"), block("child", B, child), block("reduces", Reduced)]
    trace = await run(store, Formation(blocks))
    reduced = event(trace, "reduced")
    gathered = Reduced.model_validate(reduced.payload)
    assert (gathered.expected, gathered.arrived, gathered.context) == (3, 2, {"kept": 1})
    assert [each.project for each in gathered.children] == ["x", "y"]
    assert [dict(each) for each in gathered.missing] == [
        {"project": "bad", "block": "child", "summary": "broke"}
    ]
    assert {e.gather_id for e in trace.events if e.event_type in "bc"} == {gathered.gather_id}
    assert (reduced.gather_id, ran(trace)[-1][0]) == (None, "reduces")


async def test_a_gather_waits_for_queued_children_and_not_for_cancelled_ones(store):
    formation = Formation(
        [scattering("x", "y"), block("child", B, emitting(C()))], work_roots=as_work(B)
    )
    await pacing.pause(store, [Lane.INTERACTIVE])
    trace = await run(store, formation)
    assert "reduced" not in [each.event_type for each in trace.events]
    [_, second] = (await queue.overview(store, {Section.QUEUED: None}))[Section.QUEUED]
    await item_controls.cancel(store, [second.item.id])
    await pacing.resume(store, [Lane.INTERACTIVE])
    await run_until_idle(store, [formation])
    payload = event(await traces.trace(store, trace.id), "reduced").payload
    assert payload["missing"] == [{"project": "y", "summary": "cancelled by operator"}]


async def test_scattering_to_nobody_reduces_at_once(store):
    trace = await run(store, Formation([scattering()]))
    assert event(trace, "reduced").payload["expected"] == 0


async def test_an_event_emitted_from_outside_cannot_finalize_anything(store):
    forged = {"verdict": "complete", "objective": "x", "review": "", "gate_results": []}
    root = await emit.emit(store, "task_reviewed", "p", forged)
    assert await store.db.read(lambda tx: steps.next_in(tx, root.id)) is None
    assert await store.db.read(lambda tx: events.get(tx, root.id)) == root


async def test_a_journal_gives_back_a_record_whose_keys_have_other_names(tmp_path):
    project = Project.model_validate({"name": "a", "path": "/a", "branch": "m", "copy": [".env"]})
    journal = Journal(tmp_path, partial(asyncio.sleep, 0))
    await journal.once("it", Project, partial(asyncio.sleep, 0, project))
    assert await journal.once("it", Project, pytest.fail) == project
