"""The evidence loop. Its verbs need no engine, and a refusal records nothing."""

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engine.change.gate_file import gates_on_disk
from engine.change.gates import check_in_place
from engine.control.loops import evidence, ledger, reviewer_check, rules
from engine.control.loops.affected import Affected, affected_by
from engine.control.loops.evidence import Offered, ReviewPoint
from engine.control.loops.loop import (
    Counts,
    EvidenceFile,
    Judgement,
    Loop,
    LoopBaselineSet,
    LoopCancelled,
    LoopCompleted,
    LoopIterated,
    LoopPhaseChanged,
    LoopPreflightCompleted,
    LoopReview,
    LoopStarted,
    LoopStatus,
    LoopSuitesCompleted,
    Phase,
    Risk,
)
from engine.control.loops.rules import review_from
from engine.control.loops.timing import Timing, timing_of
from engine.control.owner import given_text, operator, required_text
from engine.control.work.board import known_projects
from engine.control.work.submission import envelope_for
from engine.core.recording import record
from engine.gateways.checks import Check
from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.git import Repository
from engine.gateways.git.config import shared_git_dir
from engine.gateways.git.status import snapshot
from engine.work.conditions import Conditions
from stores import times
from stores.database import Tx
from stores.disk.files import delete_tree, write_atomically
from stores.errors import Refused
from stores.events import Payload
from stores.settings.gates import Gate
from stores.store import Store
from stores.text import one_line
from stores.work.runs import GateResult

__all__ = [
    "Judgement",
    "Loop",
    "LoopClaim",
    "LoopStatus",
    "Phase",
    "ReviewPoint",
    "Risk",
    "WorkingTree",
    "review_from",
]


@dataclass(frozen=True)
class LoopClaim:
    """What is put forward for an iteration, or for completing."""

    summary: str
    evidence: Path | None
    passing: str | None = None


@dataclass(frozen=True)
class WorkingTree:
    """One working tree, which has at most one open loop."""

    store: Store
    repository: Repository

    @classmethod
    async def around(cls, store: Store, folder: Path) -> "WorkingTree":
        return cls(store, await evidence.around(store.home, folder))

    @property
    def folder(self) -> Path:
        return self.repository.checkout

    async def latest(self) -> Loop | None:
        return await self.store.db.read(partial(ledger.latest_in, folder=self.folder))

    async def current(self) -> Loop:
        loop = await self.latest()
        if loop is None or not loop.is_open:
            raise Refused(f"No loop is active in {self.folder}. `foundry loop start` begins one.")
        return loop

    async def start(
        self, prompt: str, *, criteria: str, risk: Risk, maximum: int, issue: str | None = None
    ) -> Loop:
        rules.require_attainable(risk, maximum)
        terms = LoopStarted(
            folder=self.folder,
            prompt=required_text(prompt, "The prompt"),
            criteria=required_text(criteria, "The criteria"),
            issue=one_line(issue or "") or None,
            risk=risk,
            max_iterations=maximum,
            tree=await snapshot(self.repository),
        )
        names = (it.name for it in known_projects(self.store) if it.path.resolve() == self.folder)
        envelope = envelope_for(next(names, self.folder.name), operator())

        def begin(tx: Tx) -> tuple[Loop | None, Loop]:
            earlier = ledger.latest_in(tx, self.folder)
            if earlier and earlier.is_open:
                raise Refused(
                    f"{self.folder} has an active loop: {one_line(earlier.terms.prompt, 80)}\n"
                    "Complete it or cancel it first."
                )
            return earlier, ledger.loop_of(tx, record(tx, terms, envelope))

        earlier, loop = await self.store.db.transaction(begin)
        if earlier:
            delete_tree(evidence.archive_of(self.store.home, earlier))
        return loop

    async def iterate(self, claim: LoopClaim, review: LoopReview | None = None) -> Loop:
        loop = await self.current()
        rules.require_room(loop)
        offered, passing = await self._examine(loop, claim)
        tree = await snapshot(self.repository)
        iterated = LoopIterated(
            iteration=len(loop.history) + 1,
            summary=given_text(claim.summary, "The summary").strip(),
            evidence=offered.evidence,
            passing=passing,
            tree=tree,
            changed_tree=bool(await self._work(loop, loop.tree, tree, offered.evidence)),
            review=review,
        )
        return await self._add(loop, iterated, offered)

    async def complete(self, claim: LoopClaim) -> Loop:
        loop = await self.current()
        offered, passing = await self._examine(loop, claim)
        tree = await snapshot(self.repository)
        if obstacles := await self._obstacles(loop, tree, offered.evidence):
            raise Refused("\n".join(obstacles))
        summary = given_text(claim.summary, "The summary").strip()
        done = LoopCompleted(summary=summary, evidence=offered.evidence, passing=passing, tree=tree)
        return await self._add(loop, done, offered)

    async def obstacles(self, loop: Loop) -> list[str]:
        """What `complete` would object to now, apart from its own evidence."""
        return await self._obstacles(loop, await snapshot(self.repository)) if loop.is_open else []

    async def cancel(self, reason: str = "") -> Loop:
        cancelled = LoopCancelled(reason=one_line(reason) or "cancelled by hand")
        return await self._add(await self.current(), cancelled)

    async def set_baseline(self, counts: str) -> Loop:
        baseline = LoopBaselineSet(passing=rules.counts_from(counts))
        return await self._add(await self.current(), baseline)

    async def affected(self) -> Affected:
        loop, tree = await self.current(), await snapshot(self.repository)
        changed = await self._work(loop, loop.terms.tree, tree)
        return await affected_by(self.repository, tree, changed)

    async def begin_phase(self, phase: Phase | None) -> None:
        """None stops the clock of the one that is under way."""
        if (loop := await self.current()).phase is not phase:
            await self._add(loop, LoopPhaseChanged(phase=phase))

    async def timing(self) -> Timing:
        """Of the latest loop, even if it has ended."""
        return timing_of(await self.latest() or await self.current(), times.now())

    async def check_reviewer(self, packet: Path) -> list[Check]:
        return await reviewer_check.checks_of(self.repository, await self.current(), packet)

    def gates(self, *, suites: bool) -> list[Gate]:
        return [gate for gate in gates_on_disk(self.folder) if gate.suite is suites]

    async def preflight(self, starting: Callable[[Gate], None]) -> Sequence[GateResult]:
        loop, gates = await self.current(), self.gates(suites=False)
        results = await self._check(gates, starting)
        # Afterwards, since whatever the gates leave behind would look like a later change.
        ran = LoopPreflightCompleted(tree=await snapshot(self.repository), results=results)
        await self._add(loop, ran)
        return results

    async def run_suites(self, completed: Loop, starting: Callable[[Gate], None]) -> Loop:
        gates = self.gates(suites=True)
        results = await self._check(gates, starting)
        return await self._add(completed, LoopSuitesCompleted(results=results))

    async def _check(
        self, gates: Sequence[Gate], starting: Callable[[Gate], None]
    ) -> tuple[GateResult, ...]:
        """Confined if a project of this repository is, whichever of its worktrees this is."""
        home, registry = self.store.home, self.store.registry.read()
        git_dir = self.repository.git_dir
        confined = (it for it in registry.projects if it.confines_gates and it.path.is_dir())
        project = next((it for it in confined if shared_git_dir(it.path) == git_dir), None)
        if project is None:
            return await check_in_place(home, self.folder, gates, starting)
        with tempfile.TemporaryDirectory(prefix="foundry-") as scratch:
            bare = Sandbox.around(self.folder, home, registry, Path(scratch)).but(git_dir=git_dir)
            sandbox = bare.as_allowed_in(project, home)
            await asyncio.to_thread(sandbox.require)
            return await check_in_place(home, self.folder, gates, starting, sandbox)

    async def write_packet(self, stage: ReviewPoint, requirements: Path | None) -> Path:
        loop = await self.current()
        text = await evidence.compose_packet(self.repository, loop, stage, requirements)
        name = f"packet-{len(loop.history) + 1}-{stage}.md"
        path = evidence.archive_of(self.store.home, loop) / name
        write_atomically(path, text.encode())
        return path

    async def _examine(self, loop: Loop, claim: LoopClaim) -> tuple[Offered, Counts]:
        passing = {} if claim.passing is None else rules.counts_from(claim.passing)
        rules.require_no_regression(loop, passing)
        archive = evidence.archive_of(self.store.home, loop)
        offered = await evidence.offer(self.repository, claim.evidence, archive)
        rules.require_new(loop, offered.evidence, offered.written_at)
        return offered, passing

    async def _work(self, loop: Loop, old: str, new: str, *newest: EvidenceFile) -> list[str]:
        return await evidence.work_between(self.repository, old, new, [*loop.evidence, *newest])

    async def _obstacles(self, loop: Loop, tree: str, *newest: EvidenceFile) -> list[str]:
        preflight = loop.preflight
        return rules.obstacles_to_completing(
            loop,
            changed=await self._work(loop, loop.tree, tree, *newest),
            lost=await asyncio.to_thread(evidence.lost, loop),
            preflight_stands=bool(
                preflight and not await self._work(loop, preflight.tree, tree, *newest)
            ),
        )

    async def _add(self, seen: Loop, payload: Payload, offered: Offered | None = None) -> Loop:
        conditions = Conditions.of(self.store)

        def add(tx: Tx) -> Loop:
            now = ledger.reread(tx, seen)
            if now.but(phases=seen.phases) != seen:  # No guard rests on the phase.
                raise Refused("Another command changed the loop meanwhile. Try again.")
            if offered:  # Here, so that a refusal archives nothing and a record has its file.
                write_atomically(offered.evidence.archive, offered.content)
            return ledger.add(tx, now, payload, conditions)

        return await self.store.db.transaction(add)
