"""Running `foundry headless` under the system's service manager."""

import os
import sys
from pathlib import Path

from engine.control.host.engines import HEADLESS
from engine.control.host.listening import Listening
from engine.control.owner import require_owner
from engine.gateways.environment import Variable, child_environment
from engine.gateways.service_managers import Program, Service, launchd, systemd
from stores.disk.api_keys import has_login_in_url
from stores.disk.files import write_atomically
from stores.store import Store

# By name, so that no key is ever written into the definition.
_CARRIED = (*Variable, "CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "LANG", "LC_ALL", "TZ")


def describe(store: Store, listening: Listening | None = None) -> Service:
    """A service manager gives no login shell, so the definition carries this one's PATH."""
    env = {
        "PATH": child_environment()["PATH"],
        **store.home.environment(),
        **{str(name): os.environ.get(name, "") for name in _CARRIED if name not in withheld()},
    }
    argv = (*HEADLESS, *(listening.arguments() if listening else ()))
    program = Program(argv, {name: it for name, it in env.items() if it}, store.home.engine_log)
    return launchd(program) if sys.platform == "darwin" else systemd(program)


def withheld() -> list[str]:
    """Variables that the definition would carry, but for a login in their value."""
    return [name for name in _CARRIED if has_login_in_url(os.environ.get(name, ""))]


async def install(store: Store, listening: Listening | None = None) -> tuple[Service, Path | None]:
    """Starts nothing. Also returns where a different, earlier definition was kept."""
    await require_owner(store)
    store.home.create()
    service, kept = describe(store, listening), None
    content = service.content.encode()
    if service.path.exists() and (earlier := service.path.read_bytes()) != content:
        kept = store.home.root / f"{service.path.name}.previous"
        write_atomically(kept, earlier)
    write_atomically(service.path, content, mode=0o644)
    return service, kept
