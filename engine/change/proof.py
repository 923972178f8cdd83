"""The two files that a campaign's executor writes: proof of its change, and what it learned."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, StrictInt, model_validator

from engine.change.workspace import SCRATCH, Workspace
from engine.change.worktree.saving import archive_of
from engine.gateways.gates import copy_end
from stores.disk.files import write_atomically
from stores.errors import SettingsError
from stores.formats import limits
from stores.settings.document import AnyCase, Document, NonBlank, parse
from stores.text import storable
from stores.work.runs import Learning, Lesson


def _joined(written: object) -> object:
    lines = isinstance(written, list) and all(isinstance(x, str) and x.strip() for x in written)
    return "\n".join(written) if lines and isinstance(written, list) else written


class Probe(Document):
    command: NonBlank
    exit_code: StrictInt
    log: NonBlank


class Proof(Document):
    kind: Annotated[Literal["behavioral", "direct"], AnyCase]
    source_change: Annotated[NonBlank | None, BeforeValidator(_joined)] = None
    reason: NonBlank | None = None
    rejecting: Probe | None = None
    corrected: Probe

    @model_validator(mode="after")
    def _shows_something(self) -> Self:
        for key in ("source_change", "rejecting") if self.kind == "behavioral" else ("reason",):
            if getattr(self, key) is None:
                raise ValueError(f"a {self.kind} proof needs '{key}'")
        if self.corrected.exit_code != 0 or (self.rejecting and self.rejecting.exit_code == 0):
            raise ValueError("'rejecting' must have failed, and 'corrected' must have exited 0")
        return self


async def collect_reports(space: Workspace) -> tuple[Workspace, str | None]:
    """Also returns what is wrong with the proof, if anything is."""
    worktree, archive = space.run.worktree, archive_of(space)
    space = space.but(learning=await asyncio.to_thread(_learning, worktree))
    try:
        await asyncio.to_thread(_archive_proof, worktree, archive)
    except SettingsError as error:
        kept = archive if (archive / "original-proof.json").exists() else None
        return space.but(proof=kept), storable(f"no valid proof: {error}")
    return space.but(proof=archive), None


def _archive_proof(worktree: Path, archive: Path) -> None:
    """As submitted, and again with its logs beside it, so that it outlives the worktree."""
    content = _content(worktree, "proof.json")
    if content is None:
        raise SettingsError(f"{SCRATCH}/proof.json is missing")
    write_atomically(archive / "original-proof.json", content)
    proof = parse(Proof, content, f"{SCRATCH}/proof.json")
    for name, probe in (("rejecting", proof.rejecting), ("corrected", proof.corrected)):
        if probe is None:
            continue
        if "\0" in probe.log or not (worktree / probe.log).is_file():
            raise SettingsError(f"the {name} log, {probe.log}, does not exist")
        copy_end(worktree / probe.log, archive / f"{name}.log")
        proof = proof.but(**{name: probe.but(log=f"{name}.log")})
    write_atomically(archive / "proof.json", proof.to_text().encode())


def _learning(worktree: Path) -> Learning | None:
    """A spoiled record costs no cycle, but the next planning run hears that there was one."""
    where = f"{SCRATCH}/learning.json"
    try:
        content = _content(worktree, "learning.json")
        return None if content is None else parse(Learning, content, where)
    except SettingsError as error:
        spoiled = Lesson(
            claim="The executor's learning record was unreadable.", evidence=storable(str(error))
        )
        return Learning(discoveries=(spoiled,))


def _content(worktree: Path, name: str) -> bytes | None:
    path = worktree / SCRATCH / name
    if not path.is_file():
        return None
    limits.require_within(path.stat().st_size, limits.AGENT_RECORD, f"{SCRATCH}/{name}")
    return path.read_bytes()
