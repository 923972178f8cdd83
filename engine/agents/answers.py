"""Putting a question to a read-only agent, and holding it to the shape of the answer."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from engine.agents.prompt import Prompt
from engine.agents.runs import AgentStage, Site, run_agent
from engine.gateways.agents import Access, AgentResult
from stores.errors import FoundryError, SettingsError
from stores.record import Json, Record
from stores.settings.agents import Effort, Tier
from stores.settings.document import validate

A = TypeVar("A", bound=Record)

QUICK = 120
"""The seconds allowed for an answer that takes no digging."""


class NoAnswer(FoundryError):
    def __init__(self, message: str, prose: str = "") -> None:
        super().__init__(message)
        self.prose = prose
        """What it said instead, if it ran to its end."""


def given_answer(result: AgentResult, who: str, what: str = "answer") -> Json:
    """The object that the run ended with. Raises NoAnswer."""
    if failure := result.breakdown:
        raise NoAnswer(f"{who} failed ({failure.kind}): {failure.message}")
    if result.answer is None:
        raise NoAnswer(f"{who} {result.gave_no(what)}", result.text)
    return result.answer


def typed_answer(result: AgentResult, shape: type[A], who: str, what: str = "answer") -> A:
    """Raises NoAnswer."""
    given = without_nulls(given_answer(result, who, what))
    try:
        return validate(shape, given, f"{who}'s {what} was not valid")
    except SettingsError as error:
        raise NoAnswer(str(error), result.text) from None


def without_nulls(value: object) -> object:
    """A strict schema makes the model write null for a key that it would have left out."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [*map(without_nulls, value)] if isinstance(value, list) else value


@dataclass(frozen=True)
class Question(Generic[A]):
    name: str
    prompt: Prompt
    answer: type[A]
    tier: Tier
    effort: Effort | None = None
    """Unset, it goes with the tier."""
    timeout: int | None = None

    @property
    def stage(self) -> AgentStage:
        effort = self.effort or (Effort.LOW if self.tier is Tier.FAST else Effort.HIGH)
        schema = self.answer.model_json_schema()
        return AgentStage(self.name, Access.READ_ONLY, self.tier, effort, schema, self.timeout)

    async def ask(self, site: Site, provider: str, **facts: object) -> A:
        """Raises NoAnswer."""
        return self.read(await self.put(site, provider, **facts))

    async def put(self, site: Site, provider: str, **facts: object) -> AgentResult:
        return await run_agent(site, provider, self.stage, self.prompt.render(**facts))

    def read(self, result: AgentResult) -> A:
        return typed_answer(result, self.answer, f"the {self.name} agent")
