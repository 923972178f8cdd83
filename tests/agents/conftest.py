import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.agents.clis import Serve, configure_clis
from tests.agents.model_script import Script
from tests.agents.model_server import ModelServer
from tests.agents.workshop import Workshop


@pytest.fixture(params=["claude", "codex"])
def provider(request: pytest.FixtureRequest) -> str:
    if not os.environ.get("AGENT_CLIS_ISOLATED"):
        pytest.fail("Use `make test-agents`, which keeps the CLIs away from your own accounts.")
    return request.param


@pytest.fixture
def serve(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Serve]:
    """Starts a scripted model, and points the CLIs at it through this process's environment."""
    with ExitStack() as servers:

        def start(script: Script) -> ModelServer:
            server = servers.enter_context(ModelServer(script))
            for name, value in configure_clis(tmp_path / "clis", server.url).items():
                monkeypatch.setenv(name, value)
            return server

        yield start


@pytest.fixture
def workshop(tmp_path: Path, provider: str) -> Workshop:
    return Workshop(tmp_path / "workshop", provider)
