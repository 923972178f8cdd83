"""Foundry as a new user gets it: installed into a fresh environment, away from this checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repo import Repo

ROOT = Path(__file__).parents[2]
USERS_ENVIRONMENT = dict(os.environ)  # For pip, which needs its configuration and its cache.


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """The working tree as a repository, so that uncommitted changes are tested too."""
    copy = Repo(tmp_path / "source")
    for name in ("foundry_tui", "engine", "stores"):
        shutil.copytree(ROOT / name, copy.path / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy.path)
    copy.git("init")
    copy.git("add", ".")
    copy.git("commit", "--message=Release")
    return copy.path


@pytest.mark.parametrize("way", ["wheel", "git URL"])
def test_the_demo_lands_one_task_and_preserves_another(tmp_path, source, way):
    requirement = f"git+{source.as_uri()}"
    if way == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
        [requirement] = (source / "dist").glob("*.whl")
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    pins = ROOT / "constraints.txt"
    run(*pip, "install", "--no-compile", "-c", pins, requirement, env=USERS_ENVIRONMENT)
    shutil.rmtree(source)

    shown = run(venv / "bin/foundry", "demo", "--headless", cwd=tmp_path)

    assert "scripted agent" in shown
    assert shown.count("result  landed:") == shown.count("result  preserved:") == 1
    assert "the agent made attempt 2" in shown.partition("result  landed:")[0]
    assert not Path(os.environ["FOUNDRY_HOME"]).exists()
    run(venv / "bin/python", "-c", "import foundry_tui.cli.screen", cwd=tmp_path)
