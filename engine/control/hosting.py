"""Running the engine in this process. Importing this loads every formation."""

from engine.hosting.host import Host
from stores.engine_card import Role

__all__ = ["Host", "Role"]
