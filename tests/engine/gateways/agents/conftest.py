import os
from pathlib import Path

import pytest

from tests.engine.gateways.agents.support import AgentHarness


@pytest.fixture
def harness(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> AgentHarness:
    """With a bare environment, in which the only programs are those that a test installs."""
    for name in [name for name in os.environ if not name.startswith("PYTEST")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "owner"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    harness = AgentHarness(tmp_path)
    harness.worktree.mkdir()
    return harness
