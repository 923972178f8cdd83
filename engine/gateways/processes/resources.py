"""The temp folder and the ports that an item's processes have to themselves.

A reservation is one symlink, `runs/ITEM.PORT` in the home, which leads to the temp folder. Only the
engine makes them, on its event loop, so two items never choose at the same time.
"""

import os
import secrets
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from stores.disk.files import delete_tree
from stores.errors import FoundryError
from stores.home import Home

PORTS_EACH = 100
_PORT_BASES = range(20_000, 65_500, PORTS_EACH)
"""From below the ports that the system hands out by itself."""
_KEPT_FOR_THIS_HOST = 55
_LONGEST_TEMP_ROOT = 32
"""The path of a Unix socket has about 100 bytes."""


@dataclass(frozen=True)
class Resources:
    item_id: str
    port_base: int
    temp: Path

    def questions_of(self, session_id: str) -> Path:
        """Where an agent writes to its owner, since every sandbox lets it write there."""
        return self.temp / f"questions-{session_id}"

    @property
    def variables(self) -> dict[str, str]:
        return {"TMPDIR": str(self.temp), "FOUNDRY_PORT_BASE": str(self.port_base)}


def reserved(home: Home) -> list[Resources]:
    found = (_read(home, item_id, port_base) for item_id, port_base in _ranges(home).items())
    return list(filter(None, found))


def reserve(home: Home, item_id: str, *, on_a_pool: bool = False) -> Resources:
    """The same ones each time, until they are released."""
    taken = _ranges(home)
    ours = _read(home, item_id, taken[item_id]) if item_id in taken else None
    if ours is None:
        port_base = _next_range(Counter(taken.values()), on_a_pool)
        ours = Resources(item_id, port_base, _temp_root() / f"foundry-{secrets.token_hex(6)}")
        home.runs.mkdir(mode=0o700, parents=True, exist_ok=True)
        _link(home, ours).symlink_to(ours.temp)
    ours.temp.mkdir(mode=0o700, exist_ok=True)  # Again, after a reboot or a cleaner of /tmp.
    if ours.temp.is_symlink() or ours.temp.stat().st_uid != os.getuid():
        raise FoundryError(f"The temp folder {ours.temp} has been replaced. Delete it.")
    return ours


def release(home: Home, resources: Resources) -> None:
    """Blocking."""
    delete_tree(resources.temp)
    _link(home, resources).unlink(missing_ok=True)


def _ranges(home: Home) -> dict[str, int]:
    """By item. From the names alone, since every process asks, and there may be hundreds."""
    names = os.listdir(home.runs) if home.runs.is_dir() else []
    parts = (name.rpartition(".") for name in names)
    return {item_id: int(port) for item_id, _, port in parts if item_id and port.isdigit()}


def _read(home: Home, item_id: str, port_base: int) -> Resources | None:
    try:
        return Resources(item_id, port_base, (home.runs / f"{item_id}.{port_base}").readlink())
    except FileNotFoundError:  # Released just now.
        return None


def _next_range(taken: Counter[int], on_a_pool: bool) -> int:
    """Hundreds of items are spread over many workers, so those may share once ranges run short."""
    free = [base for base in _PORT_BASES if base not in taken]
    if on_a_pool and len(free) <= _KEPT_FOR_THIS_HOST:
        return min(taken, key=lambda base: (taken[base], base))
    if not free:
        raise FoundryError(f"{taken.total()} items are under way, and no range of ports is left.")
    return free[0]


def _link(home: Home, resources: Resources) -> Path:
    return home.runs / f"{resources.item_id}.{resources.port_base}"


def _temp_root() -> Path:
    usual, short = Path(tempfile.gettempdir()).resolve(), Path("/tmp").resolve()
    fits = len(bytes(usual)) <= _LONGEST_TEMP_ROOT
    return usual if fits or not os.access(short, os.W_OK) else short
