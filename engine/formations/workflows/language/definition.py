"""The parts of a workflow file."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    field_validator,
    model_validator,
)

from engine.formations.workflows.language.answer_schemas import checked_schema
from engine.formations.workflows.language.event_filter import EventFilter
from engine.formations.workflows.language.on import On
from stores.record import Json, Record
from stores.settings.agents import Effort, Tier
from stores.settings.document import AnyCase, NonBlank, Positive, require_unique
from stores.settings.mcp_servers import ServerName, ToolName
from stores.settings.supervisor import Repeats, Supervised
from stores.work.workflow_runs import Seconds, WorkflowBudget

DONE = "done"
FAIL = "fail"
ENDS = (DONE, FAIL)
CANCEL = "cancel"
"""A third end, in any file that has no node of this name. Files older than it may have one."""
UNREAD = "?"
"""Stands in for a name that could not be read, while the rest of a file is checked."""

_TEMPLATE_IN_COMMAND = re.compile(r"\{\{-?\s*(vars|outputs|run|item|index)\b")


def _spelled_out(value: object) -> object:
    if value is None:
        return ""
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _variable_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError(f"'{name}' cannot name an environment variable")
    if name.startswith("FOUNDRY_"):
        raise ValueError("names that start with FOUNDRY_ are Foundry's own")
    return name


Text: TypeAlias = Annotated[str, BeforeValidator(_spelled_out, str | float | bool | None)]
Words: TypeAlias = Annotated[NonBlank, BeforeValidator(_spelled_out, NonBlank | float | bool)]


class Snippet(NamedTuple):
    """A piece of Jinja, and where in its node it is."""

    at: tuple[str | int, ...]
    text: str
    is_expression: bool = False


class Part(Record):
    model_config = ConfigDict(extra="forbid")


class Node(Part):
    TEMPLATES: ClassVar[tuple[str, ...]] = ()
    EXPRESSIONS: ClassVar[tuple[str, ...]] = ()
    GIVES: ClassVar[tuple[str, ...]] = ()
    CAN_BRANCH: ClassVar[bool] = True
    LITTERS: ClassVar[bool] = False
    """Until it has ended, what it has put in its worktree is not work to be kept."""

    type: Annotated[str, AnyCase]

    @property
    def gives(self) -> Collection[str]:
        """The names in its output."""
        return ("ok", *self.GIVES)

    @property
    def asks_a_model(self) -> bool:
        return False

    def will_edit(self, *, as_branch: bool) -> bool:
        """In a workflow with `worktree: true`. In any other, nothing does."""
        return False

    def snippets(self) -> Iterator[Snippet]:
        for key in (*self.TEMPLATES, *self.EXPRESSIONS):
            yield from snippets_in((key,), getattr(self, key), key in self.EXPRESSIONS)


def snippets_in(at: tuple[str | int, ...], value: object, is_expression: bool) -> Iterator[Snippet]:
    if isinstance(value, str):
        yield Snippet(at, value, is_expression)
    elif isinstance(value, dict | list | tuple):
        # A list that is written out, where an expression might have been, holds templates.
        is_expression = is_expression and isinstance(value, dict)
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from snippets_in((*at, key), part, is_expression)


class Prompted(Node):
    TEMPLATES = ("prompt", "provider", "model")

    prompt: Words
    provider: str = ""
    tier: Annotated[Tier, AnyCase] = Tier.BALANCED
    effort: Annotated[Effort, AnyCase] = Effort.HIGH
    model: Text = ""
    """In the provider's own words, in place of its tier's."""
    session: Words | None = None
    """The node whose conversation it continues."""
    allowed_tools: tuple[ToolName, ...] | None = None
    denied_tools: tuple[ToolName, ...] = ()
    mcp_servers: tuple[ServerName, ...] | None = None
    """Names from agents.json. Unset, an agent that edits has the project's."""

    @property
    def asks_a_model(self) -> bool:
        return bool(self.prompt)


class Agent(Prompted):
    GIVES = ("text", "changed")

    edits: StrictBool = True
    supervisor: Supervised = None
    notice_repeats: Repeats | None = None
    answer: Annotated[Json, AfterValidator(checked_schema)] | None = Field(None, alias="schema")

    @property
    def gives(self) -> Collection[str]:
        return ("ok", *self.GIVES, *(self.answer["properties"] if self.answer else ()))

    @field_validator("answer")
    @classmethod
    def _hides_nothing(cls, schema: Json | None) -> Json | None:
        if taken := [it for it in cls.GIVES if schema and it in schema["properties"]]:
            raise ValueError(f"every agent's output has '{taken[0]}'. Choose another name")
        return schema

    def will_edit(self, *, as_branch: bool) -> bool:
        return self.edits


class Judge(Prompted):
    answer: Annotated[Json, AfterValidator(checked_schema)] = Field(alias="schema")

    @property
    def gives(self) -> Collection[str]:
        return ("ok", *self.answer["properties"])


class Tool(Node):
    TEMPLATES = ("env",)
    GIVES = ("exit_code", "stdout", "stderr")

    command: Words
    env: dict[Annotated[str, AfterValidator(_variable_name)], Text] = Field(default_factory=dict)
    timeout: Seconds | None = None
    edits: StrictBool | None = None

    def will_edit(self, *, as_branch: bool) -> bool:
        return not as_branch if self.edits is None else self.edits

    @field_validator("command")
    @classmethod
    def _is_no_template(cls, command: str) -> str:
        if _TEMPLATE_IN_COMMAND.search(command):
            raise ValueError('a command is not a template. Put the value in `env` and use "$NAME"')
        return command


class Gates(Node):
    GIVES = ("failed", "report")
    LITTERS = True

    def will_edit(self, *, as_branch: bool) -> bool:
        """What a gate's fix command changes is kept."""
        return True


class MayAskAModel(Prompted):
    """It chooses among things, and only one of its ways of choosing needs a prompt."""

    prompt: Text = ""

    def refuse_unused_model_keys(self, unless: str) -> None:
        if not self.prompt.strip():
            for key in self.model_fields_set & Prompted.model_fields.keys() - {"type"}:
                raise ValueError(f"`{key}` has no use without {unless}")


class Router(MayAskAModel):
    mode: Annotated[Literal["condition", "rotation", "model"], AnyCase] = "condition"

    @property
    def picks(self) -> bool:
        """It names its route itself. Otherwise its edges' conditions do, as after any node."""
        return self.mode != "condition"

    @property
    def gives(self) -> Collection[str]:
        return ("ok", "route", "reason") if self.picks else ("ok",)

    @model_validator(mode="after")
    def _suits_its_mode(self) -> Self:
        if (self.mode == "model") != bool(self.prompt.strip()):
            raise ValueError("`mode: model` and `prompt` go together")
        self.refuse_unused_model_keys(unless="`mode: model`")
        return self


class Wait(Node):
    TEMPLATES = ("project", "where")
    EXPRESSIONS = ("when",)
    GIVES = ("event", "answers")

    timeout: Seconds
    event: Words | None = None
    project: Text = ""
    where: Json = Field(default_factory=dict)
    when: Words | None = None
    answers: StrictBool = False

    @property
    def wanted(self) -> EventFilter | None:
        """With its templates still to be filled."""
        if self.event is None:
            return None
        return EventFilter(event=self.event, project=self.project, where=self.where, when=self.when)

    @model_validator(mode="after")
    def _waits_for_one_thing(self) -> Self:
        if self.event and self.answers:
            raise ValueError("give `event` or `answers`, not both")
        if not self.event and (self.project or self.where or self.when):
            raise ValueError("`project`, `where` and `when` have no use without `event`")
        return self


class Human(Node):
    TEMPLATES = ("question", "details")
    GIVES = ("answer", "note")
    CAN_BRANCH = False

    question: Words
    details: Text = ""
    choices: tuple[Words, ...] = Field(default=(), max_length=9)

    @field_validator("choices")
    @classmethod
    def _differ(cls, choices: tuple[str, ...]) -> tuple[str, ...]:
        require_unique("choice", (choice.casefold() for choice in choices))
        return tuple(" ".join(choice.split()) for choice in choices)


class Compute(Node):
    EXPRESSIONS = ("values",)

    values: dict[str, Words] = Field(min_length=1)

    @property
    def gives(self) -> Collection[str]:
        return ("ok", *self.values)


class FanOut(MayAskAModel):
    EXPRESSIONS = ("over", "score")
    GIVES = ("results", "failed")
    CAN_BRANCH = False

    branches: tuple[Words, ...] = ()
    over: Any = None
    each: Words | None = None
    join: Annotated[Literal["wait_all", "best_effort"], AnyCase] = "wait_all"
    max_parallel: Positive = 4
    combine: Annotated[Literal["merge", "choose"] | None, AnyCase] = None
    score: Words | None = None

    @property
    def gives(self) -> Collection[str]:
        return (*super().gives, *(("chosen", "reason") if self.combine == "choose" else ()))

    @property
    def members(self) -> tuple[str, ...]:
        return (self.each,) if self.each else self.branches

    @model_validator(mode="after")
    def _takes_one_form(self) -> Self:
        if (self.each is None) != (self.over is None) or bool(self.each) == bool(self.branches):
            raise ValueError("give either `branches`, or `over` and `each`")
        if not isinstance(self.over, str | list | None):
            raise ValueError("`over` is a list, or an expression that gives one")
        require_unique("branch", self.branches)
        if (self.score or self.prompt) and self.combine != "choose":
            raise ValueError("`score` and `prompt` have no use without `combine: choose`")
        if self.score and self.prompt:
            raise ValueError("give `score` or `prompt`, not both")
        self.refuse_unused_model_keys(unless="a `prompt`")
        return self


class Nested(Node):
    TEMPLATES = ("vars",)
    GIVES = ("outputs",)
    CAN_BRANCH = False

    workflow: Words
    vars: Json = Field(default_factory=dict)


class Emit(Node):
    TEMPLATES = ("project", "payload")

    event: Words
    project: Text = ""
    payload: Json = Field(default_factory=dict)


NODE_TYPES: dict[str, type[Node]] = {
    "agent": Agent,
    "judge": Judge,
    "tool": Tool,
    "gates": Gates,
    "router": Router,
    "wait": Wait,
    "human": Human,
    "compute": Compute,
    "fan_out": FanOut,
    "workflow": Nested,
    "emit": Emit,
}


class Edge(Part):
    source: Words = Field(alias="from")
    to: Words
    when: Words | None = None
    max: Positive | None = None
    about: Text = ""


class Heading(Part):
    """A file, before its nodes and edges are read one by one."""

    name: Words
    description: Text = ""
    vars: Json = Field(default_factory=dict)
    worktree: StrictBool = False
    budget: WorkflowBudget = WorkflowBudget()
    start: Words
    nodes: Json
    edges: list[Any]
    on: Any = None


class Workflow(Record):
    name: str
    description: str
    vars: Json
    """Defaults. None means that a value must be given."""
    worktree: bool
    budget: WorkflowBudget
    start: str
    nodes: dict[str, Node]
    edges: tuple[Edge, ...]
    on: tuple[On, ...] = ()

    def edges_from(self, name: str) -> list[Edge]:
        return [edge for edge in self.edges if edge.source == name]

    @property
    def ends(self) -> tuple[str, ...]:
        return ENDS if CANCEL in self.nodes else (*ENDS, CANCEL)

    @property
    def fan_outs(self) -> dict[str, FanOut]:
        return {name: node for name, node in self.nodes.items() if isinstance(node, FanOut)}
