"""Completion in the real zsh and fish."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.support.waiting import until
from tests.support.world import FOUNDRY

pytestmark = pytest.mark.host

ZSHRC = """
autoload -Uz compinit && compinit -u -D; eval "$(foundry completion zsh)"
record() { print -r -- $BUFFER >> ~/lines; BUFFER= }
zle -N record; bindkey '^T' record
begun() { touch ~/lines }
zle -N zle-line-init begun
"""
COMPLETED = {
    "foundry queue rec": "foundry queue reconcile",
    "foundry task --no-l": "foundry task --no-land",
    "foundry task a": "foundry task app",
    "foundry queue --project=a": "foundry queue --project=app",
    "foundry task app x --agent=cod": "foundry task app x --agent=codex",
    "foundry import ~/old-h": "foundry import ~/old-home/",
    "foundry campaign add ~/mission,": "foundry campaign add ~/mission,1.json",
    "foundry bucket run app --units=./un": "foundry bucket run app --units=./units/",
}


@pytest.fixture
def environment(world, repo):
    (Path.home() / "old-home").mkdir()
    (Path.home() / "mission,1.json").touch()
    (world.root / "units").mkdir()
    return os.environ | {"PATH": f"{FOUNDRY.parent}{os.pathsep}{os.environ['PATH']}"}


def test_zsh(world, environment):
    (Path.home() / ".zshrc").write_text(ZSHRC)
    lines, (keyboard, terminal) = Path.home() / "lines", pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    zsh = ["zsh", "--no-globalrcs", "-i"]
    with subprocess.Popen(
        zsh, env=environment | {"TERM": "dumb"}, cwd=world.root, start_new_session=True, **streams
    ) as shell:
        try:
            until(lines.exists)
            for count, typed in enumerate(COMPLETED, start=1):
                os.write(keyboard, f"{typed}\t\x14".encode())
                until(lambda count=count: lines.read_text().count("\n") == count)
                os.read(keyboard, 65536)  # Or its echo would fill the terminal's buffer.
        finally:
            shell.kill()
            os.close(keyboard)
            os.close(terminal)
    assert [line.strip() for line in lines.read_text().splitlines()] == list(COMPLETED.values())


def test_fish(world, environment):
    script = "foundry completion fish | source; for line in $argv; complete -C $line; end"
    done = subprocess.run(
        ["fish", "--no-config", "-c", script, *COMPLETED],
        env=environment,
        cwd=world.root,
        capture_output=True,
        text=True,
    )
    offered = [line.partition("\t")[0] for line in done.stdout.splitlines()]
    assert (offered, done.stderr) == ([line.split()[-1] for line in COMPLETED.values()], "")
