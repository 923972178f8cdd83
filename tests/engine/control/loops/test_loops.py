"""Each guard of the evidence loop, and that a refusal records nothing."""

import itertools
import os
import shutil
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from engine.control.loops.controls import (
    Judgement,
    LoopClaim,
    LoopStatus,
    Phase,
    ReviewPoint,
    Risk,
    WorkingTree,
    review_from,
)
from engine.control.loops.timing import timing_of
from engine.control.work import board, follow_ups
from stores import events
from stores.errors import FoundryError, Refused
from tests.support.repo import GATE, gates_file

APPROVED = review_from(Judgement.APPROVED, "Grace", 0, 0)


@pytest.fixture
async def tree(store, repo):
    return await WorkingTree.around(store, repo.path)


@pytest.fixture
def start(tree):
    def begin(risk=Risk.STANDARD, maximum=20):
        return tree.start("Add a greeting", criteria="REVIEWED", risk=risk, maximum=maximum)

    return begin


@pytest.fixture
def claim(repo):
    """With new evidence, written in the working tree as people do."""
    numbers = itertools.count(1)

    def make(passing=None):
        name = f"evidence-{next(numbers)}.md"
        repo.write({name: f"Findings of {name}"})
        return LoopClaim("Looked again", repo.path / name, passing)

    return make


@pytest.fixture
def refused(store):
    @asynccontextmanager
    async def expecting(message):
        async def recorded():
            return await store.db.read(events.last_seq), sorted(store.home.evidence.rglob("*"))

        before = await recorded()
        with pytest.raises(FoundryError, match=message):
            yield
        assert await recorded() == before

    return expecting


async def test_a_reviewed_loop_completes_with_its_evidence_archived(repo, tree, start, claim):
    await start()
    repo.write({"hello.py": "print('hello')\n"})
    await tree.iterate(claim(), APPROVED)
    repo.git("add", "hello.py")
    repo.git("commit", "--message", "Committing what was approved changes nothing")

    loop = await tree.complete(claim())

    assert (loop.status, loop.suites_outcome) == (LoopStatus.COMPLETE, "not_run")
    kept = [it.archive.read_text() for it in (*loop.evidence, loop.completion.evidence)]
    assert kept == ["Findings of evidence-1.md", "Findings of evidence-2.md"]
    assert repo.status() == "?? evidence-1.md\n?? evidence-2.md"


async def test_a_working_tree_has_one_loop(world, repo, store, tree, start, claim, refused):
    async with refused("No loop is active"):
        await tree.iterate(claim())
    await start()
    async with refused("has an active loop: Add a greeting"):
        await start()
    repo.git("worktree", "add", "--detach", world.root / "other")
    assert await (await WorkingTree.around(store, world.root / "other")).latest() is None
    await tree.cancel()
    assert (await start()).status is LoopStatus.ACTIVE


@pytest.mark.parametrize("verb", ["iterate", "complete"])
async def test_evidence_must_exist_and_be_fresh_and_new(repo, tree, start, claim, refused, verb):
    await start()
    used, stale = claim(), claim()
    await tree.iterate(used, APPROVED)
    os.utime(stale.evidence, (0, 0))
    repo.write({"blank.md": "\ufeff \r\n", "copy.md": used.evidence.read_text()})
    for evidence, why in [
        (None, "Evidence is needed"),
        (repo.path / "absent.md", "no evidence file"),
        (repo.path / "blank.md", "is empty"),
        (stale.evidence, "stale: it was written before iteration 1"),
        (repo.path / "copy.md", "identical to the evidence of iteration 1"),
    ]:
        async with refused(why):
            await getattr(tree, verb)(LoopClaim("Trust me", evidence))


async def test_pass_counts_may_fall_only_by_a_new_baseline(tree, start, claim, refused):
    await start()
    await tree.iterate(claim("unit=42, e2e=7"))
    await tree.iterate(claim(), APPROVED)
    fewer = claim("Unit=41")
    for verb in (tree.iterate, tree.complete):
        async with refused("'unit' regressed from 42 to 41"):
            await verb(fewer)
    async with refused("not a pass count"):
        await tree.iterate(LoopClaim("", fewer.evidence, "unit=many"))
    await tree.set_baseline("unit=40")
    assert (await tree.complete(fewer)).baseline == {"unit": 41, "e2e": 7}


@pytest.mark.parametrize(("risk", "minimum"), zip(Risk, [1, 2, 3, 5], strict=True))
async def test_completing_needs_the_risks_minimum(repo, tree, start, claim, refused, risk, minimum):
    async with refused("could never complete"):
        await start(risk, minimum - 1)
    await start(risk)
    for _ in range(minimum - 1):
        await tree.iterate(claim(), APPROVED)
    final = claim()
    async with refused(f"With --risk {risk}, a loop needs at least {minimum} iteration"):
        await tree.complete(final)
    await tree.iterate(final, APPROVED)
    assert (await tree.complete(claim())).status is LoopStatus.COMPLETE


@pytest.mark.parametrize(
    ("review", "why"),
    [
        (None, "must be approved"),
        (APPROVED.but(verdict=Judgement.CHANGES_REQUESTED), "Grace said changes-requested"),
        (APPROVED.but(high=1), "1 high and 0 medium"),
        (APPROVED.but(medium=2), "0 high and 2 medium"),
    ],
)
async def test_only_the_last_iterations_clean_approval_counts(
    tree, start, claim, refused, review, why
):
    await start()
    await tree.iterate(claim(), APPROVED)
    await tree.iterate(claim(), review)
    async with refused(why):
        await tree.complete(claim())


def test_a_review_needs_a_name_and_both_counts():
    with pytest.raises(FoundryError, match="also needs --reviewer, --medium"):
        review_from(Judgement.APPROVED, " ", 0, None)


@pytest.mark.parametrize("changed", ["README.md", "new.py"])
async def test_an_approval_is_for_the_tree_that_it_saw(repo, tree, start, claim, refused, changed):
    await start()
    await tree.iterate(claim(), APPROVED)
    repo.write({changed: "Slipped in afterwards"})
    async with refused(f"changed since it was approved: {changed}"):
        await tree.complete(claim())


async def test_naming_a_tracked_file_as_evidence_hides_no_edit(repo, tree, start, claim, refused):
    await start()
    await tree.iterate(claim(), APPROVED)
    repo.write({"README.md": "Slipped in afterwards"})
    async with refused(r"changed since it was approved: README\.md"):
        await tree.complete(LoopClaim("Done", repo.path / "README.md"))


async def test_completing_needs_the_archive_intact(tree, start, claim, refused):
    await start()
    loop = await tree.iterate(claim(), APPROVED)
    loop.evidence[0].archive.write_text("Rewritten")
    async with refused("missing or altered"):
        await tree.complete(claim())


async def test_the_maximum_is_enforced(tree, start, claim, refused):
    await start(maximum=1)
    await tree.iterate(claim())
    async with refused("maximum of 1 iteration"):
        await tree.iterate(claim())


async def test_three_idle_iterations_need_the_owner_until_the_tree_moves(
    repo, store, tree, start, claim
):
    async def needs():
        return [row.item for row in (await board.host_status(store)).needs.rows]

    await start()
    seen = [(await tree.iterate(claim())).status for _ in range(4)]
    assert seen == [LoopStatus.ACTIVE, LoopStatus.ACTIVE, LoopStatus.STUCK, LoopStatus.STUCK]
    [item] = await needs()
    assert (item.project, item.objective) == ("app", "Add a greeting")
    with pytest.raises(Refused, match="foundry loop status"):
        await follow_ups.resume(store, [item.id])

    repo.write({"hello.py": ""})
    assert ((await tree.iterate(claim())).status, await needs()) == (LoopStatus.ACTIVE, [])


async def test_preflight_runs_no_suite_and_no_fix_and_a_red_one_blocks(
    repo, tree, start, claim, refused
):
    suite = {"name": "tests", "command": "touch suite-ran", "required": True, "suite": True}
    repo.write(gates_file(GATE | {"fix_command": "rm broken"}, suite) | {"broken": ""})
    await start()

    [result] = await tree.preflight(lambda gate: None)

    assert (result.name, result.passed) == ("check", False)
    assert [(repo.path / name).exists() for name in ("broken", "suite-ran")] == [True, False]
    await tree.iterate(claim(), APPROVED)
    async with refused("Preflight failed on this tree: check"):
        await tree.complete(claim())


async def test_a_packet_holds_the_change_and_not_the_evidence_files(
    world, repo, tree, start, claim
):
    await start()
    repo.write({"hello.py": "print('hello')\n"})
    await tree.iterate(claim(), APPROVED.but(high=1))
    repo.write({"later.py": "pass\n"})
    requirements = shutil.copy(repo.path / "README.md", world.root / "contract.md")

    packet = (await tree.write_packet(ReviewPoint.FINAL, requirements)).read_text()

    for part in ("Add a greeting", "+print('hello')", "first:\n- later.py", "A small program"):
        assert part in packet
    assert "Findings of" not in packet


async def test_affected_lists_the_tests_that_name_what_changed(repo, tree, start, claim):
    tests = {
        "tests/test_cart.py": "",
        "tests/test_orders.py": "from shop import cart, tax",
        "tests/test_maps.py": "import cartography",
        "web/price.spec.ts": "import '../pricing'",
    }
    repo.commit({"shop/cart.py": "", "shop/tax.py": "", "README.txt": "cart", **tests})
    repo.git("config", "grep.lineNumber", "true")
    await start()
    assert (await tree.affected()).changed == ()
    repo.write(
        {"shop/cart.py": "1", "pricing/index.ts": "1", "-e.py": "1", "tests/test_new.py": ""}
    )
    (repo.path / "shop/tax.py").unlink()
    await tree.iterate(claim())

    found = await tree.affected()

    assert [(it.path, it.changed, it.names) for it in found.tests] == [
        ("tests/test_cart.py", False, ("shop/cart.py",)),
        ("tests/test_new.py", True, ()),
        ("tests/test_orders.py", False, ("shop/cart.py", "shop/tax.py")),
        ("web/price.spec.ts", False, ("pricing/index.ts",)),
    ]
    assert found.unnamed == ("-e.py",)


async def test_timing_counts_each_phase_until_the_loop_ends(tree, start):
    await start()
    for phase in (Phase.IMPLEMENTATION, Phase.WAITING, Phase.WAITING, None, Phase.IMPLEMENTATION):
        await tree.begin_phase(phase)
    assert (await tree.timing()).current is Phase.IMPLEMENTATION
    loop = await tree.cancel()
    *marks, end, later = (
        loop.started_at + timedelta(seconds=n) for n in (1, 11, 111, 115, 135, 999)
    )
    phases = tuple(it.but(at=at) for it, at in zip(loop.phases, marks, strict=True))
    assert loop.ended_at is not None

    spent = timing_of(loop.but(phases=phases, ended_at=end), later)

    assert (spent.phases[Phase.IMPLEMENTATION], spent.phases[Phase.WAITING]) == (30, 100)
    assert (spent.unattributed, spent.total, spent.current) == (5, 135, None)


async def test_a_reviewer_learns_what_it_cannot_see(repo, store, tree, start, claim):
    async def problems():
        return {
            it.subject: it.detail for it in await tree.check_reviewer(packet) if it.status != "ok"
        }

    await start()
    repo.write({"a.py": "1"})
    [kept] = (await tree.iterate(claim())).evidence
    packet = await tree.write_packet(ReviewPoint.FINAL, None)
    before = await store.db.read(events.last_seq)
    assert (await problems(), await store.db.read(events.last_seq)) == ({}, before)
    repo.write({"a.py": "2"})
    kept.archive.unlink()
    assert await problems() == {
        "packet": "changed since: a.py",
        "evidence": f"missing or altered: {kept.archive}",
    }
    text = packet.read_text()
    await tree.cancel()
    await start()
    assert "cannot be read" in (await problems())["packet"]
    (packet := repo.path.with_name("copy.md")).write_text(text)
    assert await problems() == {"packet": "it was written for another loop"}
