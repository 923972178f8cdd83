"""The settings of uv and pip: which indexes they ask, and which releases they pass over."""

import configparser
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from engine.gateways.ecosystems.registries import addresses, waiting
from engine.gateways.ecosystems.registries.addresses import Unavailable, setting, variable_for
from engine.gateways.ecosystems.registries.waiting import Cutoff
from engine.gateways.ecosystems.tree import Tree, beside
from stores.record import Json


@dataclass(frozen=True)
class ConfiguredIndex:
    url: str = field(repr=False)
    default: bool = False
    name: str = ""
    exclude_newer: object = None

    @property
    def login(self) -> str | None:
        return addresses.login_in(self.url) or login_from(f"UV_INDEX_{variable_for(self.name)}")

    def is_at(self, url: str) -> bool:
        return _place(self.url) == _place(url)


class UvSettings:
    def __init__(self, tree: Tree, manifest: str) -> None:
        project = next(tree.above(manifest, "pyproject.toml"), manifest)
        in_project = tree.toml(project) if project.endswith(".toml") else {}
        of_user = addresses.user_folder("UV_CONFIG_FILE", f"{config_folder()}/uv/uv.toml")
        self._layers: list[Json] = [
            tree.toml(beside(project, "uv.toml")) or in_project.get("tool", {}).get("uv", {}),
            addresses.toml_of(of_user),
            addresses.toml_of(Path("/etc/uv/uv.toml")),
        ]
        stated = (index for layer in self._layers for index in _from_uv(layer))
        self.indexes = [index for index in (*_from_uv_variables(), *stated) if index.url]
        self._by_package = {
            canonicalize_name(name): value
            for layer in reversed(self._layers)
            for name, value in layer.get("exclude-newer-package", {}).items()
        }

    @property
    def forks(self) -> bool:
        """Whether it locks a later release for a later Python."""
        return self._chosen("fork-strategy") != "fewest"

    def cutoff(self, package: str, url: str) -> Cutoff | None:
        stated = [
            self._by_package.get(canonicalize_name(package)),
            *(index.exclude_newer for index in self.indexes if index.is_at(url)),
            self._chosen("exclude-newer"),
        ]
        return next((waiting.by_uv(each) for each in stated if each is not None), None)

    def _chosen(self, key: str) -> object:
        stated = (layer[key] for layer in self._layers if key in layer)
        return setting(f"UV_{variable_for(key)}") or next(stated, None)


def config_folder() -> Path:
    return addresses.user_folder("XDG_CONFIG_HOME", "~/.config")


def pip_indexes() -> list[ConfiguredIndex]:
    mains, extras = [setting("PIP_INDEX_URL")], [setting("PIP_EXTRA_INDEX_URL")]
    files = [setting("PIP_CONFIG_FILE"), f"{config_folder()}/pip/pip.conf", "~/.pip/pip.conf"]
    files += ["~/Library/Application Support/pip/pip.conf", "/etc/pip.conf"]
    for path in [] if files[0] == os.devnull else [Path(name).expanduser() for name in files]:
        parser = configparser.RawConfigParser()
        try:
            parser.read_string(addresses.text_of(path))
        except configparser.Error:
            raise Unavailable(f"{path} cannot be read as pip's configuration") from None
        for section in filter(parser.has_section, ("install", "global")):
            stated = {key.replace("_", "-"): value for key, value in parser.items(section)}
            mains.append(stated.get("index-url", ""))
            extras.append(stated.get("extra-index-url", ""))
    return [
        *(ConfiguredIndex(url, default=True) for url in mains if url),
        *map(ConfiguredIndex, next(filter(None, extras), "").split()),
    ]


def login_from(prefix: str) -> str | None:
    return addresses.basic(setting(f"{prefix}_USERNAME"), setting(f"{prefix}_PASSWORD"))


def _from_uv_variables() -> Iterator[ConfiguredIndex]:
    others = f"{setting('UV_INDEX')} {setting('UV_EXTRA_INDEX_URL')}".split()
    for position, stated in enumerate([setting("UV_DEFAULT_INDEX", "UV_INDEX_URL"), *others]):
        name, _, url = stated.partition("=")
        name, url = (name, url) if url and ":" not in name else ("", stated)
        yield ConfiguredIndex(url, position == 0, name)


def _from_uv(settings: Json) -> Iterator[ConfiguredIndex]:
    for it in settings.get("index", []):
        yield ConfiguredIndex(
            it["url"], it.get("default", False), it.get("name", ""), it.get("exclude-newer")
        )
    yield ConfiguredIndex(settings.get("index-url", ""), default=True)
    yield from map(ConfiguredIndex, settings.get("extra-index-url", []))


def _place(url: str) -> tuple[str, str, str]:
    return urlsplit(url).scheme, addresses.host_of(url), urlsplit(url).path.rstrip("/")
