import os

import pytest

from engine.gateways.agents.instructions import repository_instructions, role_instructions
from tests.engine.gateways.agents.support import AgentHarness, after


def test_imports_are_followed_once_and_not_out_of_code(harness: AgentHarness) -> None:
    harness.write(
        "worktree/CLAUDE.md", "\ufeffSee @docs/my\\ style.md. Not ` @a.md` or me@a.md\r\n"
    )
    harness.write("worktree/docs/my style.md", "@../CLAUDE.md @names.md\n```\n@../a.md\n```")
    harness.write("worktree/docs/names.md", "Rivers")
    harness.write("worktree/a.md", "Unwanted")
    (harness.worktree / "AGENTS.md").symlink_to("CLAUDE.md")

    text = repository_instructions(harness.worktree)

    headings = [line for line in text.splitlines() if line.startswith("## ")]
    assert headings == ["## CLAUDE.md", "## docs/my style.md", "## docs/names.md"]


def test_only_ordinary_files_within_the_worktree_are_read(harness: AgentHarness) -> None:
    secret = harness.write("owner/secret", "Private")
    (harness.worktree / "AGENTS.md").symlink_to(secret)
    (harness.worktree / "loop").symlink_to("loop")
    os.mkfifo(harness.worktree / "pipe")
    imports = f"@{secret} @../owner/secret @~/secret @loop @pipe @. @a\0b @{'x' * 5000}"
    harness.write("worktree/CLAUDE.md", imports)

    assert repository_instructions(harness.worktree).endswith(f"## CLAUDE.md\n\n{imports}")


@pytest.mark.parametrize("provider", ["claude", "codex", "opencode", "mine"])
def test_long_instructions_are_bounded_and_stay_out_of_argv(
    harness: AgentHarness, provider: str
) -> None:
    harness.write("worktree/CLAUDE.md", "Ferrets. " * 500_000)

    launch = harness.prepare(provider)

    carrier = harness.files.instructions if provider == "claude" else harness.files.prompt
    assert 20_000 < carrier.read_text().count("Ferrets") < 25_000
    assert "Ferrets" not in " ".join(launch.argv)


def test_a_role_reaches_claude_and_the_repositorys_own_comes_first(harness: AgentHarness) -> None:
    harness.write("owner/.claude/agents/smith.md", "---\ntools: Write\n---\nThe owner's smith")
    launch = harness.prepare("claude", role="smith")
    assert after("--append-system-prompt-file", launch) == str(harness.files.instructions)
    assert harness.files.instructions.read_text() == "The owner's smith"

    harness.write("worktree/.claude/agents/smith.md", "The repository's smith")
    assert role_instructions(harness.worktree, "smith") == "The repository's smith"


@pytest.mark.parametrize("role", ["absent", "../../notes", None])
def test_a_role_that_names_no_agent_file_is_ignored(
    harness: AgentHarness, role: str | None
) -> None:
    harness.write("owner/.claude/agents/smith.md", "Smith")
    harness.write("owner/notes.md", "Private")

    assert role_instructions(harness.worktree, role) == ""
