"""Seeing whether an engine runs, and starting a detached one where work would otherwise wait."""

import os
import subprocess
import sys

from engine.control.owner import called_by_agent
from engine.gateways.waiting import in_background
from stores.disk import locks
from stores.disk.files import create_privately, last_text, size_of
from stores.errors import FoundryError
from stores.hosting.engine_info import EngineInfo, running_engine
from stores.store import Store

# -P keeps the working directory off sys.path: `engine` and `stores` are common folder names.
HEADLESS = (sys.executable, "-P", "-m", "foundry_tui", "headless")
_LARGEST_LOG = 8 << 20
_MOST_FAILED_STARTS = 3


def engine_status(store: Store) -> EngineInfo | None:
    return running_engine(store.home)


def problems(store: Store) -> list[str]:
    """What holds work up until the owner mends it: broken settings, and what the engine reports."""
    return problems_beside(store, engine_status(store))


def problems_beside(store: Store, engine: EngineInfo | None) -> list[str]:
    return [*store.settings_problems(), *(engine.problems if engine else ())]


def _is_attended(store: Store) -> bool:
    return locks.is_held(store.home.engine_lock) or locks.is_held(store.home.lasting_lock)


async def is_stalled(store: Store) -> bool:
    """There is work that could run, and no engine to run it."""
    if _is_attended(store):
        return False
    from engine.hosting.demand import has_work  # It loads most of an engine.

    return await has_work(store)


class Launcher:
    """Call `ensure` after committing work, and again from time to time while waiting for it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._process: subprocess.Popen[bytes] | None = None
        self._failed_starts = 0

    async def ensure(self) -> bool:
        """Returns whether it started an engine."""
        if self._process and self._process.returncode is None:
            return False
        # An engine started from inside an agent would get its environment, and die with it.
        if not await is_stalled(self._store) or await called_by_agent(self._store):
            return False
        home = self._store.home
        self._failed_starts += bool(self._process and self._process.returncode > 0)
        if self._failed_starts >= _MOST_FAILED_STARTS:
            last_words = last_text(home.engine_log, 300).strip().rpartition("\n")[2]
            raise FoundryError(f"The engine keeps failing: {last_words} (see {home.engine_log})")
        if size_of(home.engine_log) > _LARGEST_LOG:
            home.engine_log.replace(home.engine_log.with_suffix(".log.1"))
        with create_privately(home.engine_log).open("ab") as log:
            self._process = subprocess.Popen(
                (*HEADLESS, "--until-idle"),
                env={**os.environ, **home.environment()},
                cwd=home.root,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        in_background(self._process.wait)
        return True
