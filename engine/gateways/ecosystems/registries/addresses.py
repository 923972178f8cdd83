"""Addresses and credentials: the public registries, and the user's own configuration files."""

import os
from base64 import b64encode
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import tomli
from packageurl.contrib import purl2url

from stores.errors import FoundryError
from stores.formats import limits
from stores.record import Json


class Unavailable(FoundryError):
    """Why a registry gave no list of releases. It names a host at most, never a whole address."""


class NotListed(Unavailable):
    """The registry answered that it has no such package."""


def public_root(purl_type: str) -> str:
    """Where the package-URL library says that an ecosystem publishes."""
    example = f"pkg:{purl_type}/example@1"
    return str(urljoin(purl2url.get_download_url(example) or purl2url.get_repo_url(example), "/"))


def joined(root: str, path: str) -> str:
    return f"{root.rstrip('/')}/{path}"


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def without_login(url: str) -> str:
    return urlsplit(url)._replace(netloc=host_of(url), fragment="").geturl()


def login_in(url: str) -> str | None:
    parts = urlsplit(url)
    return basic(unquote(parts.username or ""), unquote(parts.password or ""))


def basic(username: str | None, password: str | None) -> str | None:
    pair = f"{username or ''}:{password or ''}"
    return None if pair == ":" else f"Basic {b64encode(pair.encode()).decode()}"


def setting(*variables: str) -> str:
    """The first of these that is set."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")


def variable_for(name: str) -> str:
    return "".join(letter if letter.isalnum() else "_" for letter in name.upper())


def user_folder(variable: str, otherwise: str) -> Path:
    return Path(setting(variable) or otherwise).expanduser()


def text_of(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        return limits.read_text(path).replace("\r\n", "\n")
    except limits.OverLimit as error:
        raise Unavailable(str(error)) from None


def toml_of(path: Path) -> Json:
    try:
        return tomli.loads(text_of(path))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise Unavailable(f"{path} cannot be read: {error}") from None
