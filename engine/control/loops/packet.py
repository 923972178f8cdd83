"""Everything that a loop's reviewer needs, as one Markdown file."""

import secrets
import tempfile
from enum import StrEnum
from pathlib import Path

from engine.agents.prompt import load_prompt
from engine.control.loops import evidence
from engine.control.loops.loop import Loop
from engine.gateways.git import Repository
from engine.gateways.git.excerpt import excerpt
from engine.gateways.git.status import snapshot
from stores.errors import InvalidInput
from stores.text import storable

_PACKET = load_prompt(__file__, "packet.md")
_MOST_CHARACTERS = 400_000


class ReviewPoint(StrEnum):
    FINAL = "final"
    BOUNDARY = "boundary"


async def compose(
    repository: Repository, loop: Loop, stage: ReviewPoint, requirements: Path | None
) -> str:
    if requirements and not requirements.is_file():
        raise InvalidInput(f"There is no requirements file at {requirements}.")
    start, tree = loop.terms.tree, await snapshot(repository)
    reviewed = next((it for it in reversed(loop.history) if it.review), None)

    async def work_since(old: str) -> list[str]:
        return await evidence.work_between(repository, old, tree, loop.evidence)

    with tempfile.NamedTemporaryFile() as file:
        aside = evidence.set_aside(loop.evidence)
        diff = await excerpt(repository, start, tree, Path(file.name), _MOST_CHARACTERS, aside)
    packet = _PACKET.render(
        loop=loop,
        stage=stage,
        tree=tree,
        requirements=requirements and _beginning(requirements).strip(),
        changed=await work_since(start),
        reviewed=reviewed,
        since_review=await work_since(reviewed.tree) if reviewed else [],
        preflight_stands=loop.preflight and not await work_since(loop.preflight.tree),
        diff=diff.text,
        cut=diff.cut,
        fence=f"=====EVIDENCE-{secrets.token_hex(8)}=====",
    )
    return storable(packet) + "\n"


def _beginning(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MOST_CHARACTERS)
