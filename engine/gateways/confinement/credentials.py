"""Where the owner's logins are, and giving a command their settings without them."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from engine.gateways.confinement import toolchains

_IN_THE_HOME = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".config/git/credentials", ".pypirc"),
    *(".aws", ".azure", ".config/gcloud", ".kube", ".docker", ".config/containers"),
    *(".config/gh", ".config/glab-cli", ".config/tea", ".local/share/keyrings"),
    *(".claude", ".claude.json", ".codex", ".gemini", ".local/share/opencode"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".hex/hex.config"),
    *(".m2/settings.xml", ".gradle/gradle.properties", ".config/pypoetry/auth.toml"),
    ".local/share/uv/credentials",
)
_OF_THE_SYSTEM = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh"),
    *("/etc/ssl/private", "/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/etc/environment"),
    *("/usr/local/var", "/opt/homebrew/var"),
)
PACKAGE_SETTINGS = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".cargo/config.toml"),
    *(".pip/pip.conf", ".config/pip/pip.conf", ".config/uv/uv.toml", ".config/go/env"),
)
"""In the home. They say which mirror to use, and may hold its password."""
_SYSTEM_SETTINGS = (
    *("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"),
    *("/etc/pip.conf", "/etc/uv/uv.toml"),
)
CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO"),
)
_ANYWHERE = re.compile(
    r"LANG|LANGUAGE|LC_\w+|TZ|TERM|NO_COLOR|CI|USER|LOGNAME|GIT_TERMINAL_PROMPT"
    r"|(?i:(https?|all|no)_proxy|npm_config_registry)|GOPROXY|GOSUMDB|HEX_MIRROR"
    r"|(PIP|UV)_(EXTRA_)?INDEX_URL|UV_(DEFAULT_)?INDEX|PIP_TRUSTED_HOST"
)
_ON_THIS_HOST = frozenset({"PATH", "SHELL", *toolchains.VARIABLES, *CERTIFICATES})
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_NAMES_A_SECRET = re.compile(r"""(?i)(token|passw|secret|auth|key)[\w-]*["']?\s*[=: ]""")


def logins() -> list[Path]:
    """They stay hidden inside a folder that is allowed, unless they are named themselves."""
    return [*map(Path.home().joinpath, _IN_THE_HOME), *map(Path, _OF_THE_SYSTEM)]


def harmless_variables(environment: Mapping[str, str], *, on_this_host: bool) -> dict[str, str]:
    return {
        name: without_login(value)
        for name, value in environment.items()
        if _ANYWHERE.fullmatch(name) or (on_this_host and name in _ON_THIS_HOST)
    }


def without_login(text: str) -> str:
    return _LOGIN_IN_URL.sub("", text)


def without_secrets(settings: str) -> str:
    lines = without_login(settings).splitlines(keepends=True)
    return "".join(line for line in lines if not _NAMES_A_SECRET.search(line))


def shared_settings(environment: Mapping[str, str]) -> list[Path]:
    """Package settings that sit among the programs, as in each of nvm's installations."""
    beside = (Path(folder).parent / "etc/npmrc" for folder in os.get_exec_path(environment))
    return [*map(Path, _SYSTEM_SETTINGS), *beside]


def text_of(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_text(errors="replace") if path.is_file() else None
    return None


def listening_sockets() -> Iterator[Path]:
    """A socket can be used even where its folder is read-only."""
    with suppress(OSError):
        listing = os.fsdecode(Path("/proc/net/unix").read_bytes())
        yield from map(Path, set(re.findall(r"(?m)^\S+:(?: +\w+){6} (/.*)$", listing)))
