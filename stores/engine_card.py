"""What a running engine tells other processes about itself."""

from enum import StrEnum

from stores import locks
from stores.files import write_atomically
from stores.home import Home
from stores.record import Record


class Role(StrEnum):
    SCREEN = "screen"
    LASTING = "lasting"
    UNTIL_IDLE = "until-idle"


class EngineCard(Record):
    pid: int
    role: Role
    search_path: str
    """Work runs in the engine's environment, so this is where an agent must be found."""
    default_provider: str


def publish(home: Home, card: EngineCard) -> None:
    write_atomically(home.engine_card, card.to_text().encode())


def running_engine(home: Home) -> EngineCard | None:
    pid = locks.holder(home.engine_lock)
    if pid is None or not home.engine_card.exists():
        return None
    card = EngineCard.model_validate_json(home.engine_card.read_bytes())
    return card if card.pid == pid else None
