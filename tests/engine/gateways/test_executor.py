from contextlib import suppress

import psutil
import pytest

from tests.support.executor_contract import ExecutorContract, Place


class TestThisHost(ExecutorContract):
    @pytest.fixture
    def place(self, world):
        def commands():
            for process in psutil.process_iter():
                with suppress(psutil.Error):
                    if process.cwd().startswith(str(world.home.root)):
                        yield process.cmdline()

        return Place.of(world, world.root, commands)
