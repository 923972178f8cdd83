"""What a running engine tells other processes about itself."""

from enum import StrEnum

from stores.disk import locks
from stores.disk.files import write_atomically
from stores.home import Home
from stores.record import Record


class Role(StrEnum):
    SCREEN = "screen"
    LASTING = "lasting"
    UNTIL_IDLE = "until-idle"


class EngineInfo(Record):
    pid: int
    role: Role
    search_path: str
    """Work runs in the engine's environment, so this is where an agent must be found."""
    default_provider: str
    problems: tuple[str, ...] = ()
    """What only it can see, such as a forge that refuses the token in its environment."""


def publish(home: Home, info: EngineInfo) -> None:
    write_atomically(home.engine_info, info.to_text().encode())


def running_engine(home: Home) -> EngineInfo | None:
    pid = locks.holder(home.engine_lock)
    if pid is None or not home.engine_info.exists():
        return None
    info = EngineInfo.model_validate_json(home.engine_info.read_bytes())
    return info if info.pid == pid else None


def report(home: Home, problems: tuple[str, ...]) -> None:
    """For the engine itself. They last no longer than it does."""
    if info := running_engine(home):
        publish(home, info.but(problems=problems))
