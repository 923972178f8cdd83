"""Checking, running and reading buckets of work units."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engine.change.charter import GUIDANCE, charter_sources
from engine.change.gates import trunk_gates
from engine.change.landing.trunk import Trunk
from engine.control.owner import operator, require_owner
from engine.control.work.submission import envelope_for, require_agent
from engine.core.recording import consequence_of, record
from engine.formations.buckets import progress
from engine.formations.buckets.payloads import (
    UNDER_WAY,
    UNFINISHED,
    BucketRunStarted,
    BucketStopRequested,
    Listed,
    UnitStatus,
)
from engine.formations.buckets.progress import BucketRun, UnitProgress
from engine.formations.buckets.units import UnitFolder, read_units
from engine.formations.catalog import build_router
from engine.gateways.git import Repository
from stores import events, times
from stores.database import Tx
from stores.errors import InvalidInput, Refused
from stores.events import Filing
from stores.settings.registry import Project
from stores.store import Store
from stores.text import counted, one_line, slug

__all__ = [
    "UNDER_WAY",
    "UNFINISHED",
    "Bucket",
    "BucketRun",
    "UnitFolder",
    "UnitProgress",
    "UnitStatus",
]

DEFAULT_GLOB = "UNIT-*.md"
_RECENT = 8


@dataclass(frozen=True)
class Bucket:
    project: Project
    folder: Path
    glob: str

    @classmethod
    def at(cls, store: Store, project: str, folder: Path, glob: str = DEFAULT_GLOB) -> "Bucket":
        return cls(store.registry.read().get(project), folder.expanduser().resolve(), glob)


async def validate(bucket: Bucket) -> UnitFolder:
    return await asyncio.to_thread(read_units, bucket.folder, bucket.glob)


async def latest(store: Store, bucket: Bucket) -> BucketRun | None:
    found = await store.db.read(partial(progress.latest_of, folder=bucket.folder))
    return found if found and found.project == bucket.project.name else None


async def reread(store: Store, run: BucketRun) -> BucketRun:
    return await store.db.read(lambda tx: progress.run_of(tx, events.get(tx, run.id)))


async def recent(store: Store) -> list[BucketRun]:
    """Those under way first."""
    found = await store.db.read(partial(progress.recent, limit=_RECENT))
    return sorted(found, key=lambda run: run.finished_at is not None)


async def start(
    store: Store, bucket: Bucket, agent: str | None = None, repairs: int | None = None
) -> BucketRun | None:
    """A run that is under way is returned as it is. None if no unit is open."""
    await require_owner(store)
    if under_way := await store.db.read(partial(_under_way, bucket=bucket)):
        return under_way
    found = await validate(bucket)
    if found.faults:
        faults = counted(len(found.faults), "fault")
        raise InvalidInput("\n  ".join([f"The bucket has {faults}:", *map(str, found.faults)]))
    if not found.wanted:
        return None
    require_agent(store, bucket.project, agent)
    plan = BucketRunStarted(
        folder=bucket.folder,
        glob=bucket.glob,
        branch=await _open_branch(store, bucket.project),
        units=tuple(
            Listed(id=it.id, title=one_line(it.keys.title), file=it.path) for it in found.wanted
        ),
        agent_provider=agent,
        repairs=repairs,
    )

    def begin(tx: Tx) -> BucketRun:
        if rival := _under_way(tx, bucket):
            return rival
        root = record(tx, plan, envelope_for(bucket.project.name, operator()))
        build_router(store).begin(tx, root)
        return progress.run_of(tx, root)

    return await store.db.transaction(begin)


async def stop(store: Store, run: BucketRun) -> None:
    """The unit in hand finishes, and the rest stay open."""

    def request(tx: Tx) -> None:
        root = events.get(tx, run.id)
        if progress.run_of(tx, root).finished_at:
            raise Refused(f"The run onto {run.plan.branch} has already ended.")
        record(tx, BucketStopRequested(), consequence_of(root, root.id), Filing(root.id))

    await require_owner(store)
    await store.db.transaction(request)


async def left_behind(store: Store, earlier: BucketRun, branch: str) -> list[str]:
    """The units that an earlier run merged onto a branch which this one does not build on."""
    project = store.registry.current().get(earlier.project)
    repository = await Repository.of(store.home, project)
    if await repository.branch_tip(earlier.plan.branch) is None:
        return []
    holder, _ = await (await Trunk.kept_local(repository, branch)).prove_holds(
        f"refs/heads/{earlier.plan.branch}"
    )
    return [] if holder else [it.unit.id for it in earlier.units if it.status is UnitStatus.MERGED]


def _under_way(tx: Tx, bucket: Bucket) -> BucketRun | None:
    run = progress.latest_of(tx, bucket.folder)
    if run is None or run.finished_at:
        return None
    if (run.project, run.plan.glob) != (bucket.project.name, bucket.glob):
        raise Refused(
            f"{run.plan.glob} in {bucket.folder} is being run for {run.project}."
            " Wait for that, or end it with `foundry bucket stop`."
        )
    return run


async def _open_branch(store: Store, project: Project) -> str:
    """Today's, from trunk if it is new. What would keep every unit from merging is refused here."""
    name = project.name if re.fullmatch(r"\w[\w-]*(\.[\w-]+)*", project.name) else None
    branch = f"foundry/{name or slug(project.name, 'project')}-{times.today():%Y%m%d}"
    repository = await Repository.of(store.home, project)
    tip = await repository.branch_tip(branch)
    base = tip or await (await Trunk.of(repository, project, fetch=True)).newest()
    if not any(gate.required for gate in await trunk_gates(repository, base)):
        raise Refused(
            f"{branch if tip else project.branch} has no required gate, so no unit could merge."
            f" `foundry gates --init {project.name}` proposes some."
        )
    if not await charter_sources(repository, base):
        raise Refused(GUIDANCE)
    if tip is None:
        await repository.set_branch(branch, base)
    return branch
