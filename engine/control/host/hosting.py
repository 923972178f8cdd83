"""Running the engine in this process. Importing this loads every formation."""

from engine.hosting.host import Host
from stores.hosting.engine_info import Role

__all__ = ["Host", "Role"]
