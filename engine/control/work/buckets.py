"""Checking, running and reading buckets of work units."""

import asyncio
import re
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path, PurePosixPath

from engine.change.charter import GUIDANCE, charter_sources
from engine.change.gate_file import trunk_gates
from engine.change.landing.trunk import Trunk
from engine.change.workspace import BRANCH_PREFIX
from engine.control.owner import operator, require_owner, required_text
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
DEFAULT_PREFIX = "foundry"
_RECENT = 8


@dataclass(frozen=True)
class Bucket:
    project: Project
    folder: Path
    glob: str

    @classmethod
    def at(cls, store: Store, project: str, folder: Path, glob: str = DEFAULT_GLOB) -> "Bucket":
        return cls(store.registry.read().get(project), folder.expanduser().resolve(), glob)


@dataclass(frozen=True)
class RunTerms:
    """What the owner says of one run. Whatever is unset is as usual."""

    verifier: str | None = None
    risk_tier: str | None = None
    branch_prefix: str | None = None
    day: date | None = None

    def checked(self) -> "RunTerms":
        def given(text: str | None, what: str) -> str | None:
            return None if text is None else required_text(text, what)

        tier = given(self.risk_tier, "The risk tier")
        prefix = given(self.branch_prefix, "The branch prefix")
        verifier = given(self.verifier, "The verifier")
        return RunTerms(verifier, tier and one_line(tier, 60), prefix, self.day)

    def branch_for(self, project: Project) -> str:
        name = project.name if re.fullmatch(r"\w[\w-]*(\.[\w-]+)*", project.name) else None
        prefix, day = (self.branch_prefix or DEFAULT_PREFIX).rstrip("/"), self.day or times.today()
        return f"{prefix}/{name or slug(project.name, 'project')}-{day:%Y%m%d}"


USUAL = RunTerms()


def day_from(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise InvalidInput(
            f"'{text}' is not a date. Write it like 20270105 or 2027-01-05."
        ) from None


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
    store: Store,
    bucket: Bucket,
    agent: str | None = None,
    repairs: int | None = None,
    terms: RunTerms = USUAL,
) -> BucketRun | None:
    """A run that is under way is returned as it is. None if no unit is open."""
    await require_owner(store)
    terms = terms.checked()
    if under_way := await store.db.read(partial(_under_way, bucket=bucket, terms=terms)):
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
        branch=await _open_branch(store, bucket.project, terms),
        units=tuple(
            Listed(id=it.id, title=one_line(it.keys.title), file=it.path) for it in found.wanted
        ),
        agent_provider=agent,
        repairs=repairs,
        verifier=terms.verifier,
        risk_tier=terms.risk_tier,
    )

    def begin(tx: Tx) -> BucketRun:
        if rival := _under_way(tx, bucket, terms):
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


def _under_way(tx: Tx, bucket: Bucket, terms: RunTerms) -> BucketRun | None:
    run = progress.latest_of(tx, bucket.folder)
    if run is None or run.finished_at:
        return None
    if (run.project, run.plan.glob) != (bucket.project.name, bucket.glob):
        raise Refused(
            f"{run.plan.glob} in {bucket.folder} is being run for {run.project}."
            " Wait for that, or end it with `foundry bucket stop`."
        )
    prefix, _, name = run.plan.branch.rpartition("/")
    compared = {
        "verifier": (terms.verifier, run.plan.verifier),
        "risk tier": (terms.risk_tier, run.plan.risk_tier),
        "branch prefix": (terms.branch_prefix and terms.branch_prefix.rstrip("/"), prefix),
        "date": (terms.day and f"{terms.day:%Y%m%d}", name.rpartition("-")[2]),
    }
    for what, (asked, has) in compared.items():
        if asked not in (None, has):
            raise Refused(
                f"The run onto {run.plan.branch} is under way, and its {what} cannot be changed."
                " End it with `foundry bucket stop`, and run it again."
            )
    return run


async def _open_branch(store: Store, project: Project, terms: RunTerms) -> str:
    """From trunk if it is new. What would keep every unit from merging is refused here."""
    branch, repository = terms.branch_for(project), await Repository.of(store.home, project)
    if branch.startswith(BRANCH_PREFIX):
        raise InvalidInput(
            f"Foundry tidies away the branches under {BRANCH_PREFIX}. Choose another."
        )
    is_a_name = await repository.git.read_or_none("check-ref-format", f"refs/heads/{branch}")
    if is_a_name is None or branch.startswith("-"):
        raise InvalidInput(f"'{branch}' is not a name that git allows for a branch.")
    for folder in PurePosixPath(branch).parents[:-1]:
        if await repository.branch_tip(str(folder)):
            raise InvalidInput(
                f"Git cannot have '{branch}' beside the branch '{folder}'."
                " Choose another --branch-prefix."
            )
    tip = await repository.branch_tip(branch)
    base = tip or await (await Trunk.of(repository, project, fetch=True)).newest()
    gates = await trunk_gates(repository, base)
    if not (terms.verifier or any(gate.required for gate in gates)):
        raise Refused(
            f"{branch if tip else project.branch} has no required gate, so no unit could merge."
            f" `foundry gates --init {project.name}` proposes some, or give a --verifier."
        )
    if not await charter_sources(repository, base):
        raise Refused(GUIDANCE)
    if tip is None:
        await repository.set_branch(branch, base)
    return branch
