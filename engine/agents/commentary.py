"""An agent's words on a report's facts. Code writes the facts, so the report stands without it."""

import re
from itertools import groupby

from engine.agents.runs import AgentHeld, Site, run_agent
from engine.agents.sessions import AgentStage
from engine.core import StepContext
from engine.gateways.agents import Access
from engine.work.providers import provider_for_reports
from stores.errors import FoundryError
from stores.formats.markdown import bullets, paragraphs, section, text
from stores.record import Record
from stores.settings.agents import Effort, Tier
from stores.text import shorten

STAGE = AgentStage("summary", Access.READ_ONLY, Tier.BALANCED, Effort.LOW)

_LONGEST = 6000
_BULLET = re.compile(r"[-*•]\s+")


class Commentary(Record):
    prose: str = ""
    why_none: str | None = None

    @property
    def warning(self) -> str:
        """For the top of the report."""
        why = self.why_none
        return f"⚠ Raw facts only, with no agent's summary: {text(why)}" if why else ""

    def to_section(self, level: int = 2) -> str:
        return section("The agent's summary", _quoted(self.prose), level=level)

    @property
    def remark(self) -> str:
        """For the end of a step's summary."""
        return f"; raw facts only: {self.why_none}" if self.why_none else ""


async def ask_for_commentary(step: StepContext, prompt: str) -> Commentary:
    """Never waits, and never fails for want of an agent."""
    store = step.store
    try:
        provider = provider_for_reports(store.registry.current(), store.agents.current())
        result = await run_agent(Site.without_repository(step), provider, STAGE, prompt)
    except AgentHeld as stopped:
        return Commentary(why_none=stopped.held.reason)
    except FoundryError as error:
        return Commentary(why_none=str(error))
    if result.failure:
        return Commentary(why_none=f"the agent failed: {result.failure.message}")
    prose = shorten(result.text.strip(), _LONGEST)
    return Commentary(prose=prose) if prose else Commentary(why_none="the agent said nothing")


def _quoted(prose: str) -> str:
    """Only paragraphs and bullets survive, so it cannot pass for one of the report's sections."""
    blocks = []
    lines = (line.strip() for line in prose.splitlines())
    for is_list, group in groupby(lines, key=lambda line: bool(_BULLET.match(line))):
        if is_list:
            blocks.append(bullets(text(_BULLET.sub("", line, count=1)) for line in group))
        else:
            blocks += map(text, "\n".join(group).split("\n\n"))
    return "\n".join(f"> {line}".rstrip() for line in paragraphs(*blocks).splitlines())
