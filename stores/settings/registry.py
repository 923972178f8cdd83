"""`registry.json`: the repositories Foundry works on, and what it may do to each."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    StrictBool,
    field_validator,
    model_serializer,
    model_validator,
)

from stores.errors import NotFound
from stores.record import Json, Omitted
from stores.settings.document import (
    AbsolutePath,
    AllowedPath,
    AnyCase,
    Count,
    Document,
    NonBlank,
    Positive,
    Trimmed,
    VariableName,
    WithoutCaps,
    require_unique,
    unless_blank,
)
from stores.settings.forges import AutoMerge, ForgeKind, Kind, Site, Variable
from stores.settings.hosts import pool_among
from stores.settings.mcp_servers import ServerName
from stores.settings.supervisor import Repeats, Supervised
from stores.text import digest, slug

DEFAULT_TIMEOUT_SECS = 3600
DEFAULT_REMOTE = "origin"


class Stack(StrEnum):
    RUST = "rust"
    TYPESCRIPT = "typescript"
    PYTHON = "python"
    ELIXIR = "elixir"
    SWIFT = "swift"
    KOTLIN = "kotlin"
    CPP = "cpp"
    OTHER = "other"


class LandingMode(StrEnum):
    AUTO = "auto"
    ASK = "ask"
    PR = "pr"


class UpdatePolicy(StrEnum):
    PATCH = "patch"
    MINOR = "minor"
    MAJOR = "major"


class Actions(Document):
    iterate: StrictBool = False
    maintain: StrictBool = False
    push: StrictBool = False
    audit: StrictBool = False
    release: StrictBool = False

    @property
    def enabled(self) -> list[str]:
        return [name for name in Actions.model_fields if getattr(self, name)]


class Install(Document):
    command: NonBlank | None = None
    brew: NonBlank | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> "Install":
        if (self.command is None) == (self.brew is None):
            raise ValueError("give either 'command' or 'brew'")
        return self


class SkillCommand(Document):
    command: NonBlank


def _skip_reason(value: object) -> object:
    if isinstance(value, bool):
        return "skipped" if value else None
    return unless_blank(value)


class Project(WithoutCaps):
    name: NonBlank
    path: AbsolutePath
    stack: Annotated[Stack, AnyCase] = Stack.OTHER
    agent: Trimmed = ""
    repo: Trimmed = ""
    branch: NonBlank
    remote: Annotated[str | None, BeforeValidator(unless_blank)] = None
    skip: Annotated[str | None, BeforeValidator(_skip_reason)] = None
    actions: Actions = Field(default_factory=Actions)
    install: Install | None = None
    installs_skill: StrictBool | SkillCommand | None = None
    notes: str | None = None
    timeout_secs: Positive | None = None
    audit_exceptions: Annotated[tuple[str, ...], Omitted] = ()
    update_policy: Annotated[UpdatePolicy | None, AnyCase] = None
    all_manifests: StrictBool | None = None
    """Whether unattended work acts on every manifest that is read, such as a go.mod."""
    landing: Annotated[LandingMode, AnyCase] = LandingMode.AUTO
    setup_command: str | None = None
    copy_globs: Annotated[tuple[NonBlank, ...], Omitted, Field(alias="copy")] = ()
    warm: Annotated[tuple[NonBlank, ...], Omitted] = ()
    """Globs of the ignored folders that a later worktree may reuse."""
    repairs: Count | None = None
    parallel: Positive | None = None
    run_on: Annotated[Trimmed | None, BeforeValidator(unless_blank)] = None
    """The pool in hosts.json that runs its setup, agents and gates."""
    questions: StrictBool | None = None
    """Whether its agents are invited to ask the owner while they work."""
    supervisor: Supervised = None
    notice_repeats: Repeats | None = None
    """How often a command may fail in the same way before its agent is told so."""
    mcp_servers: Annotated[tuple[ServerName, ...], Omitted] = ()
    """Those in agents.json that its agents get when they edit."""
    gate_sandbox: StrictBool | None = None
    gate_image: Annotated[str | None, BeforeValidator(unless_blank)] = None
    gate_read: Annotated[tuple[AllowedPath, ...], Omitted] = ()
    gate_write: Annotated[tuple[AllowedPath, ...], Omitted] = ()
    gate_env: Annotated[tuple[VariableName, ...], Omitted] = ()
    gate_network: Annotated[StrictBool, Omitted] = False
    forge: Kind = None
    forge_url: Site = None
    forge_token_env: Variable = None
    watch_label: Annotated[Trimmed | None, BeforeValidator(unless_blank)] = None
    review_pull_requests: Annotated[StrictBool, Omitted] = False
    auto_merge: AutoMerge = None

    @field_validator("copy_globs", "warm")
    @classmethod
    def _inside_the_checkout(cls, globs: tuple[str, ...]) -> tuple[str, ...]:
        for glob in globs:
            if glob.startswith(("/", "~")) or ".." in glob.split("/"):
                raise ValueError(f"'{glob}' must be a relative path inside the checkout")
        return globs

    # A return type would take the place of the fields in this record's schema.
    @model_serializer(mode="wrap")
    def _keep_no_warm(self, usual: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """An empty list is the owner's choice, where an absent one is for `setup` to fill."""
        written: Json = usual(self)
        return written | {"warm": list(self.warm)} if "warm" in self.model_fields_set else written

    @property
    def timeout(self) -> int:
        return self.timeout_secs or DEFAULT_TIMEOUT_SECS

    @property
    def at_once(self) -> int:
        """How many items may work in it."""
        return self.parallel or 1

    @property
    def is_supervised(self) -> bool:
        return self.supervisor is not None and self.supervisor.enabled

    @property
    def pool(self) -> str | None:
        """None is this host."""
        return pool_among(self.run_on)

    @property
    def confines_gates(self) -> bool:
        """Naming an image asks for it too."""
        return bool(self.gate_image) if self.gate_sandbox is None else self.gate_sandbox

    @property
    def sandbox_settings(self) -> str:
        """What is remembered of a gate or a setup holds only while these stay the same."""
        allowed = (self.gate_read, self.gate_write, self.gate_env, self.gate_network)
        return ascii((self.gate_image, *allowed)) if self.confines_gates else ""

    @property
    def folder_name(self) -> str:
        """Of its folders in the home."""
        plain = slug(self.name, "project")
        return plain if plain == self.name else f"{plain}-{digest(self.name)[:6]}"

    @property
    def remote_name(self) -> str:
        return self.remote or DEFAULT_REMOTE

    @property
    def forge_kind(self) -> ForgeKind:
        return self.forge or ForgeKind.GITHUB

    @property
    def needs_forge_for(self) -> str | None:
        if self.landing is LandingMode.PR:
            return "to open pull requests"
        if self.watch_label:
            return "to watch its issues"
        if self.review_pull_requests:
            return "to review pull requests"
        if self.actions.release and self.publishes and self.repo:
            return "to watch release pipelines"
        return None

    @property
    def token_variable(self) -> str:
        return self.forge_token_env or self.forge_kind.usual_token_variables[0]

    @property
    def publishes(self) -> bool:
        """Whether what lands reaches the remote."""
        return self.actions.push or self.landing is LandingMode.PR

    @property
    def repository(self) -> str:
        """Projects with the same value take turns."""
        return self.repo.lower() or str(self.path)


class Registry(WithoutCaps):
    version: Literal[2] = 2
    projects: tuple[Project, ...] = ()

    @model_validator(mode="after")
    def _names_differ(self) -> "Registry":
        require_unique("project", (project.name for project in self.projects))
        return self

    @property
    def repositories(self) -> dict[str, str]:
        return {project.name: project.repository for project in self.projects}

    @property
    def at_once(self) -> dict[str, int]:
        return {project.name: project.at_once for project in self.projects}

    @property
    def token_variables(self) -> frozenset[str]:
        """Those that may hold a token for a forge that some project names."""
        kinds = {project.forge for project in self.projects if project.forge}
        named = {project.forge_token_env for project in self.projects if project.forge_token_env}
        return frozenset(named.union(*(kind.usual_token_variables for kind in kinds)))

    def find(self, name: str) -> Project | None:
        return next((project for project in self.projects if project.name == name), None)

    def at(self, checkout: Path) -> Project | None:
        wanted = checkout.resolve()
        return next((each for each in self.projects if each.path.resolve() == wanted), None)

    def get(self, name: str) -> Project:
        if project := self.find(name):
            return project
        names = (project.name for project in self.projects)
        advice = "Register it with `foundry registry add --path DIR`."
        raise NotFound.among("project", name, names, advice)
