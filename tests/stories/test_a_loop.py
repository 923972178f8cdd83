"""The loop from a shell, where its suites run only on a yes."""

import os
import pty
import subprocess

import pytest

from tests.support.repo import GATE

APPROVAL = ("--verdict", "approved", "--reviewer", "Grace", "--high", "0", "--medium", "0")


@pytest.fixture
def approved(world):
    """In a repository that is not registered, and from a folder inside it."""
    ran = world.root / "suite-ran"
    suite = {"name": "tests", "command": f"touch {ran}; false", "required": True, "suite": True}
    folder = world.repository("tool", {"src/a.py": ""}, gates=(GATE, suite)).path / "src"
    world.foundry("loop", "start", "-p", "Add a greeting", "-m", "5", "-i", "42", cwd=folder)
    (folder / "review.md").write_text("No findings.")
    world.foundry("loop", "iterate", "-s", "Reviewed", "-e", "review.md", *APPROVAL, cwd=folder)
    (folder / "final.md").write_text("Each criterion is met.")
    return folder, ran


def test_a_refusal_exits_1_and_without_a_terminal_no_suite_runs(world, approved):
    folder, ran = approved
    refused = world.foundry("loop", "complete", "-e", "review.md", cwd=folder, code=1)
    assert "identical to the evidence of iteration 1" in refused.err

    done = world.foundry("loop", "complete", "-e", "final.md", "--json", cwd=folder, stdin="y\n")

    assert (done.json["status"], done.json["suites"]["status"]) == ("complete", "not_run")
    assert (done.json["offer"]["gates"][0]["name"], ran.exists()) == ("tests", False)
    assert "Test suites: not run" in world.foundry("loop", "status", cwd=folder).out


@pytest.mark.parametrize(("answer", "code", "outcome"), [("", 0, "not run"), ("y", 3, "failed")])
def test_at_a_terminal_the_suites_are_offered(world, approved, answer, code, outcome):
    folder, ran = approved
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command = [*world.command, "loop", "complete", "-e", "final.md"]
    done = subprocess.run(command, stdin=terminal, cwd=folder, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "Would you like to run the test suite now?" in done.stderr
    assert f"Test suites: {outcome}" in done.stdout
    assert (done.returncode, ran.exists()) == (code, answer == "y")


def test_preparing_a_review_from_a_shell(world, approved):
    folder, ran = approved
    (folder / "a.py").write_text("changed = True")
    assert "No test names src/a.py" in world.foundry("loop", "affected", cwd=folder).out
    timed = world.foundry("loop", "timing", "--phase", "review", cwd=folder).out
    assert [line.split()[0] for line in timed.splitlines() if line.endswith("now")] == ["review"]
    packet = world.foundry("loop", "review-packet", cwd=folder).out.strip()
    check = ("loop", "reviewer-check", "--packet", packet, "--reviewer", "Grace")
    assert world.foundry(*check, cwd=folder).out.endswith("Grace can review from here.\n")
    (folder / "a.py").write_text("changed = 'again'")
    assert world.foundry(*check, "--json", cwd=folder, code=1).json["ready"] is False
    assert not ran.exists()
