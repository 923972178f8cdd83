"""Keeping the settings and keys of whoever runs a test out of it."""

import os

_PREFIXES = (
    *("FOUNDRY", "GIT_", "GH_", "GITHUB_", "GITEA_", "GITLAB_", "XDG_", "SSH_"),
    *("ANTHROPIC_", "OPENAI_", "CODEX_", "CLAUDE"),
    *("UV_", "PIP_", "POETRY_", "NPM_CONFIG_", "CARGO_", "HEX_", "GRADLE_", "NETRC"),
    *("YARN_", "GOPROXY", "GONO", "GOPRIVATE", "GOSUMDB", "GOFLAGS", "GOPATH", "GOMODCACHE"),
)
# The last would slow every command.
_NAMES = ("NO_COLOR", "TRACEPARENT", "EDITOR", "VISUAL", "PYTHONDONTWRITEBYTECODE")


def of_the_user():
    return [name for name in os.environ if name.upper().startswith(_PREFIXES) or name in _NAMES]
