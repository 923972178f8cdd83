"""The environment that Foundry's children get."""

import math
import os
import sys
from collections.abc import Collection
from enum import StrEnum
from functools import lru_cache

from stores.disk.api_keys import forge_tokens
from stores.errors import InvalidInput
from stores.settings.forge_kind import ForgeKind

# What `git rev-parse --local-env-vars` lists, less the two that carry plain configuration.
_REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
WEBHOOK_SECRET = "FOUNDRY_WEBHOOK_SECRET"
TRIGGER_SECRET = "FOUNDRY_TRIGGER_SECRET"
_OURS_ALONE = ("VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT", "PYTHONHOME", "TRACEPARENT", "PWD", "OLDPWD")
_MODEL_KEYS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
)
_WAYS_TO_PUSH = ("SSH_AUTH_SOCK", *(it for kind in ForgeKind for it in kind.usual_token_variables))
NO_PUSH_URL = "foundry://agent-push-disabled"


class Variable(StrEnum):
    """What an owner sets for the engine, apart from secrets and the places in `stores.home`."""

    AGENT_PROVIDER = "FOUNDRY_AGENT_PROVIDER"
    GATE_TIMEOUT_SCALE = "FOUNDRY_GATE_TIMEOUT_SCALE"
    LOOKUP_SECONDS = "FOUNDRY_LOOKUP_SECONDS"
    MAJOR_TASKS_PER_NIGHT = "FOUNDRY_MAJOR_TASKS_PER_NIGHT"
    MAJOR_TASKS_PER_PROJECT = "FOUNDRY_MAJOR_TASKS_PER_PROJECT"
    MAVEN_REPOSITORIES = "FOUNDRY_MAVEN_REPOSITORIES"
    MIN_FREE_DISK_GB = "FOUNDRY_MIN_FREE_DISK_GB"
    MIN_FREE_DISK_PERCENT = "FOUNDRY_MIN_FREE_DISK_PERCENT"
    SUPPLY_CHAIN_REMEDIATE = "FOUNDRY_SUPPLY_CHAIN_REMEDIATE"


def number_from_environment(name: str, default: float) -> float:
    text = os.environ.get(name, "").strip()
    try:
        number = float(text or default)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InvalidInput(f"{name} must be a number, zero or more, not '{text}'.")
    return number


def gate_timeout_scale() -> float:
    return number_from_environment(Variable.GATE_TIMEOUT_SCALE, 1) or 1


def forget_inherited_repository() -> None:
    """Started from a git hook, every git command would otherwise act on the hook's repository."""
    for name in _REPOSITORY_VARIABLES:
        os.environ.pop(name, None)


def child_environment() -> dict[str, str]:
    """The owner's, less Foundry's virtualenv, git's repository, model keys and forges' tokens."""
    dropped = {*_REPOSITORY_VARIABLES, *_OURS_ALONE, *_MODEL_KEYS, *forge_tokens()}
    dropped |= {WEBHOOK_SECRET, TRIGGER_SECRET}
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in dropped and not name.startswith("FOUNDRY_CRASH_")
    }
    ours = sys.prefix if sys.prefix != sys.base_prefix else None
    environment["PATH"] = _without(tuple(os.get_exec_path()), os.environ.get("VIRTUAL_ENV"), ours)
    environment["GIT_TERMINAL_PROMPT"] = "0"
    return environment


@lru_cache(maxsize=1)
def _without(path: tuple[str, ...], *virtualenvs: str | None) -> str:
    hidden = {os.path.realpath(os.path.join(root, "bin")) for root in virtualenvs if root}
    return os.pathsep.join(folder for folder in path if os.path.realpath(folder) not in hidden)


def environment_with_tokens() -> dict[str, str]:
    """For gh, for git, whose credential helper may read one, and for the owner's alerts."""
    return child_environment() | forge_tokens()


def is_api_key(name: str) -> bool:
    return name in _MODEL_KEYS or name.endswith("_API_KEY")


def agent_environment(
    pass_env: Collection[str], remotes: Collection[str], push_urls: Collection[str] = ()
) -> dict[str, str]:
    """No key the owner did not choose to pass, and nowhere to push."""
    environment = {
        name: value
        for name, value in child_environment().items()
        if not is_api_key(name) and name not in _WAYS_TO_PUSH
    }
    environment |= {name: os.environ[name] for name in pass_env if name in os.environ}
    settings = [
        (f"remote.{name}.pushurl", NO_PUSH_URL) for name in dict.fromkeys(["origin", *remotes])
    ]
    # Git pushes to every push URL that a remote has, so one of the owner's must be rewritten.
    settings += [(f"url.{NO_PUSH_URL}/.insteadOf", url) for url in push_urls]
    inherited = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(settings, start=inherited):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return environment | {"GIT_CONFIG_COUNT": str(inherited + len(settings))}
