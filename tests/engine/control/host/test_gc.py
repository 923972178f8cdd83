from datetime import timedelta
from pathlib import Path

from engine.control.host import gc
from engine.control.work import item_controls, queue
from tests.support.world import WRITES_A_FILE


async def files_of(store, item):
    detail = await queue.detail(store, item.id)
    logs = [Path(log) for result in detail.run.gates for log in result.logs]
    return [detail.run.evidence, *logs, *(session.transcript for session in detail.sessions)]


async def test_only_the_files_of_finished_work_go(world, repo, store, task):
    evidence = f"{WRITES_A_FILE}; mkdir .foundry; echo proof > .foundry/proof"
    world.agent(evidence)
    landed = await task()
    world.agent(f"{evidence}; touch broken")
    still_open, closed = await task(), await task()
    await item_controls.close(store, [closed.id], "No")
    needed = await files_of(store, still_open)
    spent = await files_of(store, landed) + await files_of(store, closed)
    assert (len(needed), len(spent)) == (5, 8)

    assert (await gc.collect(store, timedelta(hours=1))).paths == ()
    rehearsal = await gc.collect(store, timedelta(), dry_run=True)
    assert all(path.exists() for path in spent)
    collected = await gc.collect(store, timedelta())

    assert (collected.paths, collected.bytes) == (rehearsal.paths, rehearsal.bytes)
    assert all(path.exists() for path in needed)
    assert not any(path.exists() for path in spent)
    assert {still_open.outcome.preservation_ref, closed.outcome.preservation_ref} <= set(
        repo.branches()
    )
    assert "has been removed" in world.foundry("queue", "log", landed.id).out
