"""The unit, as the real systemd reads it. Nothing is started."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.host

AWKWARD = '100%h $HOME ${USER} it\'s "so" a\\b;é'


def verify(unit, runtime, level="info"):
    return subprocess.run(
        ["systemd-analyze", "--user", "verify", unit],
        env=os.environ | {"XDG_RUNTIME_DIR": str(runtime), "SYSTEMD_LOG_LEVEL": level},
        capture_output=True,
        text=True,
    )


def test_the_unit_verifies_and_awkward_paths_stay_text(world, tmp_path):
    venv, home = tmp_path / AWKWARD, tmp_path / f"home {AWKWARD}"
    venv.symlink_to(sys.prefix)
    world.command = [venv / "bin/python", "-m", "foundry_tui"]
    env = {"PATH": f"/opt/{AWKWARD}:{os.defpath}", "FOUNDRY_HOME": str(home)}
    unit = world.foundry("service", "install", "--json", env=env).json["path"]

    verdict = verify(unit, tmp_path)
    assert verdict.returncode == 0
    assert "foundry.service" not in verdict.stderr

    understood = [line.strip() for line in verify(unit, tmp_path, "debug").stdout.splitlines()]
    assert f"Environment: PATH={env['PATH']}" in understood
    assert f"Environment: FOUNDRY_HOME={home}" in understood
    assert "KillMode: process" in understood
    [command] = [line for line in understood if line.startswith("Command Line:")]
    # systemd prints it quoted for a shell, and makes $ of $$ only when it starts the command.
    listing = command.replace("Command Line:", "printf '%s\\n'", 1)
    argv = subprocess.check_output(listing, shell=True, text=True).splitlines()
    assert not any("$" in word.replace("$$", "") for word in argv)
    argv = [word.replace("$$", "$") for word in argv]
    assert argv[4] == str(venv / "bin/python")
    assert "Run the engine without a screen" in subprocess.check_output(
        [*argv, "--help"], text=True
    )
