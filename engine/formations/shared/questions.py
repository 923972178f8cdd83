"""Putting a question to a read-only agent, and holding it to the shape of the answer."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from engine.formations.prompt import Prompt
from engine.formations.shared.agent_runs import Stage, run_agent
from engine.gateways.agents import Access, AgentResult, FailureKind
from engine.landing.workspace import Workspace
from stores.errors import FoundryError, SettingsError
from stores.record import Record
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


@dataclass(frozen=True)
class Question(Generic[A]):
    name: str
    prompt: Prompt
    answer: type[A]
    tier: Tier
    timeout: int | None = None

    @property
    def stage(self) -> Stage:
        effort = Effort.LOW if self.tier is Tier.FAST else Effort.HIGH
        schema = self.answer.model_json_schema()
        return Stage(self.name, Access.READ_ONLY, self.tier, effort, schema, self.timeout)

    async def ask(self, space: Workspace, **facts: object) -> A:
        """Raises NoAnswer."""
        return self.read(await self.put(space, **facts))

    async def put(self, space: Workspace, **facts: object) -> AgentResult:
        prompt = self.prompt.render(run=space.run, **facts)
        return await run_agent(space, str(space.run.provider), self.stage, prompt)

    def read(self, result: AgentResult) -> A:
        failure = result.failure
        if failure and failure.kind is not FailureKind.INVALID_ANSWER:
            raise NoAnswer(f"the {self.name} agent failed ({failure.kind}): {failure.message}")
        if result.answer is None:
            raise NoAnswer(f"the {self.name} agent {result.gave_no('answer')}", result.text)
        try:
            return validate(
                self.answer, without_nulls(result.answer), f"the {self.name} agent's answer"
            )
        except SettingsError as error:
            raise NoAnswer(str(error), result.text) from None


def without_nulls(value: object) -> object:
    """A strict schema makes the model write null for a key that it would have left out."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [*map(without_nulls, value)] if isinstance(value, list) else value
