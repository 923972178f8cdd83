"""`agents.json`: which model and effort each provider runs, and how tightly it is held."""

import os
from collections.abc import Collection
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, model_validator

from stores.errors import NotFound
from stores.record import Omitted
from stores.settings.document import (
    AllowedPath,
    AnyCase,
    NonBlank,
    Positive,
    WithoutCaps,
    require_unique,
    runnable,
)
from stores.settings.mcp_servers import McpServer, ServerName


class Tier(StrEnum):
    DEEP = "deep"
    BALANCED = "balanced"
    FAST = "fast"


class Effort(StrEnum):
    """From least to most."""

    MINIMAL = "minimal"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    MAX = "max"


def tier_named(name: str | None) -> Tier | None:
    return next((tier for tier in Tier if tier == name), None)


def _folded_keys(kind: str, known: type[StrEnum] | None = None) -> BeforeValidator:
    """Reads an object's keys in any letter case, naming one that repeats or is misspelt."""

    def fold(written: object) -> object:
        if not isinstance(written, dict):
            return written
        names = [key.strip().lower() for key in written]
        require_unique(kind, names)
        for name in names:
            if known and name not in list(known):
                choices = f"Use one of: {', '.join(known)}."
                raise ValueError(str(NotFound.among(kind, name, known, choices)))
        return dict(zip(names, written.values(), strict=True))

    return BeforeValidator(fold)


class ProviderSettings(WithoutCaps):
    models: Annotated[dict[Tier, NonBlank], _folded_keys("tier", Tier), Omitted] = Field(
        default_factory=dict
    )
    effort: Annotated[dict[Effort, NonBlank], _folded_keys("effort", Effort), Omitted] = Field(
        default_factory=dict
    )
    effort_caps: Annotated[
        dict[Tier, Annotated[Effort, AnyCase]], _folded_keys("tier", Tier), Omitted
    ] = Field(default_factory=dict)
    command: Annotated[tuple[str, ...], AfterValidator(runnable)] | None = None
    acp: Annotated[tuple[str, ...], AfterValidator(runnable)] | None = None
    """The command of an agent that speaks the Agent Client Protocol."""
    confined: Annotated[StrictBool, Omitted] = False
    sandbox: StrictBool = True
    gate_sandbox: Annotated[StrictBool, Omitted] = False
    """For a provider with no sandbox of its own: it runs in the one that gates get."""
    gate_read: Annotated[tuple[AllowedPath, ...], Omitted] = ()
    gate_write: Annotated[tuple[AllowedPath, ...], Omitted] = ()
    network: StrictBool = True
    pass_env: tuple[NonBlank, ...] = ()
    idle_timeout_secs: Positive | None = None
    fallback: Annotated[NonBlank | None, AnyCase] = None
    repair_with: Annotated[NonBlank | None, AnyCase] = None
    """A tier, or another provider, for the last repair."""

    @model_validator(mode="after")
    def _is_started_one_way(self) -> Self:
        if self.command and self.acp:
            raise ValueError("has both 'command' and 'acp'. Keep one")
        return self

    @property
    def argv(self) -> tuple[str, ...]:
        """`command` or `acp` with `~` expanded. The file keeps it as written."""
        written = self.command or self.acp
        return (os.path.expanduser(written[0]), *written[1:]) if written else ()

    def capped(self, tier: Tier, effort: Effort) -> Effort:
        return min(effort, self.effort_caps.get(tier, effort), key=list(Effort).index)


def _seed(models: tuple[str, str, str], efforts: tuple[str, ...]) -> ProviderSettings:
    return ProviderSettings.model_construct(
        models=dict(zip(Tier, models, strict=True)), effort=dict(zip(Effort, efforts, strict=True))
    )


_SEEDS = {
    "claude": _seed(("opus", "sonnet", "haiku"), ("low", "low", "medium", "high", "max")),
    "codex": _seed(
        ("gpt-6-astra", "gpt-6.1-sol", "gpt-6-luna"), ("low", "low", "medium", "high", "xhigh")
    ),
    "opencode": _seed(
        ("openai/gpt-6-astra", "openai/gpt-6-sol", "openai/gpt-6-luna"),
        ("low", "low", "medium", "high", "xhigh"),
    ),
}


class Agents(WithoutCaps):
    version: Literal[1] = 1
    providers: Annotated[dict[NonBlank, ProviderSettings], _folded_keys("provider")] = Field(
        default_factory=dict
    )
    mcp_servers: Annotated[dict[ServerName, McpServer], _folded_keys("MCP server"), Omitted] = (
        Field(default_factory=dict)
    )

    @model_validator(mode="after")
    def _every_provider_can_run(self) -> Self:
        for name, provider in self.providers.items():
            if name not in _SEEDS and not provider.argv:
                advice = "A provider of your own needs a 'command' or an 'acp'."
                raise ValueError(str(NotFound.among("provider", name, _SEEDS, advice)))
            if provider.gate_sandbox and name in ("claude", "codex") and not provider.argv:
                raise ValueError(f"'{name}' has a sandbox of its own, so remove its 'gate_sandbox'")
            others = (_SEEDS.keys() | self.providers.keys()) - {name}
            if provider.fallback and provider.fallback not in others:
                advice = f"The fallback of '{name}' must be another provider."
                raise ValueError(str(NotFound.among("provider", provider.fallback, others, advice)))
            stronger = [*Tier, *sorted(others)]
            if provider.repair_with and provider.repair_with not in stronger:
                advice = f"The repair_with of '{name}' must be one of: {', '.join(stronger)}."
                kind = "tier or provider"
                raise ValueError(str(NotFound.among(kind, provider.repair_with, stronger, advice)))
        return self

    def names(self) -> list[str]:
        return list(self.seeded().providers)

    def servers_named(self, names: Collection[str]) -> dict[str, McpServer]:
        for name in names:
            if name not in self.mcp_servers:
                advice = "Define it under 'mcp_servers' in agents.json."
                raise NotFound.among("MCP server", name, self.mcp_servers, advice)
        return {name: self.mcp_servers[name] for name in names}

    def with_fallbacks(self, name: str) -> list[str]:
        """A provider, and then those that stand in for it, in order."""
        chain = [name]
        while (settings := self.providers.get(chain[-1])) and settings.fallback:
            if settings.fallback in chain:
                break
            chain.append(settings.fallback)
        return chain

    def repair_with(self, name: str) -> str | None:
        return self.providers[name].repair_with if name in self.providers else None

    def seeded(self) -> "Agents":
        """With the missing built-in providers, tiers and efforts added, and nothing changed."""
        providers = dict(self.providers)
        for name, seed in _SEEDS.items():
            given = providers.get(name, seed)
            if given.acp:  # It has its own words for models, whatever it is called here.
                continue
            providers[name] = given.but(
                models=seed.models | given.models, effort=seed.effort | given.effort
            )
        return self.but(providers=providers)
