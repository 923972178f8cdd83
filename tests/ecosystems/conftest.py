import os
import subprocess
from pathlib import Path

import pytest

_QUIET = {
    "UV_PYTHON_DOWNLOADS": "never",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "GOFLAGS": "-modcacherw",
}


@pytest.fixture(autouse=True)
def tools():
    """The folder that they are installed in."""
    if "ECOSYSTEM_TOOLS" not in os.environ:
        pytest.fail("Use `make test-ecosystems`, which installs the tools and isolates them.")
    return Path(os.environ["ECOSYSTEM_TOOLS"])


@pytest.fixture
def registry(registry, monkeypatch):
    for name, value in _QUIET.items():
        monkeypatch.setenv(name, value)
    return registry


@pytest.fixture
def shell():
    def run(script, folder):
        done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    return run
