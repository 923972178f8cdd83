"""Whether a reviewer can see what it is to judge, from where it runs. It grants nothing."""

import asyncio
import re
from pathlib import Path

from engine.control.loops import evidence
from engine.control.loops.loop import Loop
from engine.gateways.checks import Check
from engine.gateways.git import Repository
from engine.gateways.git.status import snapshot
from stores.errors import InvalidInput
from stores.formats import limits
from stores.text import counted, one_line

_STAMP = re.compile(r"<!-- loop (?P<loop>\S+) tree (?P<tree>[0-9a-f]+) -->")
_AGAIN = "Write another with `foundry loop review-packet`."


async def checks_of(repository: Repository, loop: Loop, packet: Path) -> list[Check]:
    try:
        first_line = limits.read(packet.expanduser(), limits.EVIDENCE).partition(b"\n")[0]
    except OSError as error:
        return [_problem("packet", f"{packet} cannot be read: {error.strerror}")]
    if (stamp := _STAMP.search(first_line.decode(errors="replace"))) is None:
        raise InvalidInput(f"{packet} is no review packet. {_AGAIN}")
    if stamp["loop"] != loop.id:
        return [_problem("packet", "it was written for another loop", _AGAIN)]
    if not all([await repository.has_tree(it) for it in (loop.terms.tree, stamp["tree"])]):
        return [_problem("diff", "git no longer has the trees that it compares")]
    changed = await evidence.work_between(repository, loop.terms.tree, stamp["tree"], loop.evidence)
    unreadable = await asyncio.to_thread(_unreadable, repository.checkout, changed)
    lost = [str(it.archive) for it in await asyncio.to_thread(evidence.lost, loop)]
    since = await evidence.work_between(
        repository, stamp["tree"], await snapshot(repository), loop.evidence
    )
    return [
        _check("packet", "it shows the tree as it stands", "changed since:", since, _AGAIN),
        Check(subject="diff", status="ok", detail=f"git shows {counted(len(changed), 'file')}"),
        _check("files", "each can be read", "cannot be read:", unreadable),
        _check("evidence", counted(len(loop.evidence), "file"), "missing or altered:", lost),
    ]


def _unreadable(folder: Path, paths: list[str]) -> list[str]:
    def is_readable(path: Path) -> bool:
        try:
            if path.is_file():  # A deleted one is read in the diff.
                path.open("rb").close()
        except OSError:
            return False
        return True

    return [path for path in paths if not is_readable(folder / path)]


def _check(subject: str, fine: str, fault: str, paths: list[str], fix: str | None = None) -> Check:
    if paths:
        return _problem(subject, one_line(f"{fault} {', '.join(paths)}"), fix)
    return Check(subject=subject, status="ok", detail=fine)


def _problem(subject: str, detail: str, fix: str | None = None) -> Check:
    return Check(subject=subject, status="problem", detail=detail, fix=fix)
