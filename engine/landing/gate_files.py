"""Which gates apply. A landing reads them from commits, never from the owner's checkout."""

from collections.abc import Sequence
from pathlib import Path

from engine.gateways.git import Repository
from stores import limits
from stores.settings.document import parse
from stores.settings.gates import GATES_FILE, Gate, Gates


async def gates_at(repository: Repository, commit: str, where: str) -> tuple[Gate, ...]:
    """No file means no gates. A file that cannot be read raises SettingsError."""
    content = await repository.file_at(commit, GATES_FILE)
    return () if content is None else parse(Gates, content, f"{GATES_FILE} {where}").gates


async def trunk_gates(repository: Repository, commit: str) -> tuple[Gate, ...]:
    return await gates_at(repository, commit, f"on the trunk of {repository.checkout}")


def gates_on_disk(folder: Path) -> tuple[Gate, ...]:
    path = folder / GATES_FILE
    return parse(Gates, limits.read(path, limits.DOCUMENT), path).gates if path.is_file() else ()


def combine(of_trunk: Sequence[Gate], of_change: Sequence[Gate]) -> tuple[Gate, ...]:
    """The change's gates, with trunk's required ones in force whatever it did to them."""
    binding = {gate.command: gate for gate in of_trunk if gate.required}
    combined = [binding.pop(gate.command, gate) for gate in of_change]
    names = {gate.name for gate in combined}
    for gate in binding.values():
        combined.append(gate.but(name=f"{gate.name} (trunk)") if gate.name in names else gate)
    return tuple(combined)


def weakened(of_trunk: Sequence[Gate], of_change: Sequence[Gate]) -> list[str]:
    """The names of trunk's required gates that the change drops, alters or makes optional."""
    kept = {gate.command for gate in of_change if gate.required}
    return [gate.name for gate in of_trunk if gate.required and gate.command not in kept]
