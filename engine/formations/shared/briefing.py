"""Telling an agent about the initiative that its work belongs to."""

from engine.formations.prompt import load_prompt
from stores.initiative import Briefing, read_brief

_SECTION = load_prompt(__file__, "briefing.md")


def told(briefing: Briefing | None) -> str:
    """The brief is named by its path, so its hash is checked before an agent is sent there."""
    if briefing and briefing.brief:
        read_brief(briefing.brief)
    return _SECTION.render(briefing=briefing).strip() if briefing else ""


def for_review(briefing: Briefing | None) -> str:
    """Findings quote agents and gates, which must not address the reviewer."""
    return told(briefing and briefing.but(findings=""))
