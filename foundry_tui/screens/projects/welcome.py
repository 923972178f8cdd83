"""What a home with no projects says."""

from foundry_tui.reading.passages import GAP, Paragraph, say
from foundry_tui.styles import BOLD, KEY, MUTED


def next_step(key: str, text: str) -> Paragraph:
    return say(text, lead=(f"  {key}  ", KEY))


WELCOME = (
    say(("Foundry runs coding agents across your Git repositories.", BOLD)),
    GAP,
    say("Each task gets its own worktree, and lands only after your gates and a review pass."),
    GAP,
    say("To begin, tell it where they are:"),
    GAP,
    next_step("S", "Scan a folder for repositories"),
    next_step("A", "Add one repository"),
    GAP,
    say("Then:"),
    GAP,
    next_step("n", "Give an agent a task"),
    GAP,
    say(("To look around first at no cost, run `foundry demo`.", MUTED)),
)
