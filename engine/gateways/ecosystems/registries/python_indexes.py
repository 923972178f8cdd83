"""Which index serves a Python package, and with what login, as uv, Poetry and pip are set up."""

import configparser
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from engine.gateways.ecosystems.registries import addresses
from engine.gateways.ecosystems.registries.addresses import (
    Unavailable,
    host_of,
    setting,
    variable_for,
)
from engine.gateways.ecosystems.tree import Tree, beside
from stores.record import Json

_PIP_KEYS = ("index-url", "index_url")


@dataclass(frozen=True)
class _Index:
    url: str = field(repr=False)
    default: bool = False
    name: str = ""

    @property
    def login(self) -> str | None:
        return addresses.login_in(self.url) or _login_from(f"UV_INDEX_{variable_for(self.name)}")


@dataclass(frozen=True)
class Indexes:
    configured: tuple[_Index, ...]
    poetry_logins: Json = field(repr=False)

    @classmethod
    def read(cls, tree: Tree, manifest: str) -> "Indexes":
        folder = addresses.user_folder("XDG_CONFIG_HOME", "~/.config")
        of_uv = [
            tree.toml(beside(manifest, "uv.toml")) or tree.toml(manifest).get("tool", {}).get("uv"),
            addresses.toml_of(addresses.user_folder("UV_CONFIG_FILE", f"{folder}/uv/uv.toml")),
            addresses.toml_of(Path("/etc/uv/uv.toml")),
        ]
        configured = [
            *_from_uv_variables(),
            *(index for settings in of_uv for index in _from_uv(settings or {})),
            *_from_pip(folder),
        ]
        poetry = addresses.user_folder("POETRY_CONFIG_DIR", f"{folder}/pypoetry")
        logins = addresses.toml_of(poetry / "auth.toml").get("http-basic", {})
        return cls(tuple(index for index in configured if index.url), logins)

    def serving(self, source: str) -> tuple[str, str | None]:
        """The lockfile's index, unless that is the public one and the user has a mirror of it."""
        url, _, name = source.partition("#")
        public = addresses.joined(addresses.public_root("pypi"), "simple")
        if not url or host_of(url) == host_of(public):
            url = next((index.url for index in self.configured if index.default), url or public)
        saved = self.poetry_logins.get(name, {})
        logins = [
            *(index.login for index in self.configured if _place(index.url) == _place(url)),
            _login_from(f"POETRY_HTTP_BASIC_{variable_for(name)}"),
            addresses.basic(saved.get("username"), saved.get("password")),
        ]
        return url, next(filter(None, logins), None)


def _from_uv_variables() -> Iterator[_Index]:
    others = f"{setting('UV_INDEX')} {setting('UV_EXTRA_INDEX_URL')}".split()
    for position, stated in enumerate([setting("UV_DEFAULT_INDEX", "UV_INDEX_URL"), *others]):
        name, _, url = stated.partition("=")
        named = url and ":" not in name
        yield _Index(url, position == 0, name) if named else _Index(stated, position == 0)


def _from_uv(settings: Json) -> Iterator[_Index]:
    for index in settings.get("index", []):
        yield _Index(index["url"], index.get("default", False), index.get("name", ""))
    yield _Index(settings.get("index-url", ""), default=True)
    yield from map(_Index, settings.get("extra-index-url", []))


def _from_pip(folder: Path) -> Iterator[_Index]:
    yield _Index(setting("PIP_INDEX_URL"), default=True)
    files = [setting("PIP_CONFIG_FILE"), f"{folder}/pip/pip.conf", "~/.pip/pip.conf"]
    files += ["~/Library/Application Support/pip/pip.conf", "/etc/pip.conf"]
    for path in [] if files[0] == os.devnull else [Path(name).expanduser() for name in files]:
        parser = configparser.RawConfigParser()
        try:
            parser.read_string(addresses.text_of(path))
        except configparser.Error:
            raise Unavailable(f"{path} cannot be read as pip's configuration") from None
        for section, key in ((s, k) for s in ("install", "global") for k in _PIP_KEYS):
            yield _Index(parser.get(section, key, fallback=""), default=True)


def _login_from(prefix: str) -> str | None:
    return addresses.basic(setting(f"{prefix}_USERNAME"), setting(f"{prefix}_PASSWORD"))


def _place(url: str) -> tuple[str, str, str]:
    return urlsplit(url).scheme, host_of(url), urlsplit(url).path.rstrip("/")
