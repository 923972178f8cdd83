"""Reading a project's gates. Submitting work needs this, and should not load what runs them."""

from pathlib import Path

from engine.gateways.git import Repository
from stores.formats import limits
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
