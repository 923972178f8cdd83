"""Hex's repository, which is what mirrors serve: signed protocol buffers, compressed."""

import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated

from pure_protobuf.annotations import Field
from pure_protobuf.message import BaseMessage

from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.registries import addresses
from engine.gateways.ecosystems.registries.addresses import Unavailable, joined, setting
from engine.gateways.ecosystems.registries.lookups import Lookups, Release, Releases
from engine.gateways.ecosystems.tree import Tree

_MIRRORS = ("HEX_TRUSTED_MIRROR_URL", "HEX_TRUSTED_MIRROR", "HEX_MIRROR_URL", "HEX_MIRROR")
# `hex.config` holds Erlang terms.
_MIRROR = re.compile(r'\{(?:trusted_)?mirror_url,\s*<<"([^"]+)"')
_REPOSITORY = re.compile(r'<<"([^"]+)">>\s*=>\s*#\{((?:[^{}]|\{[^{}]*\})*)\}')
_FIELD = re.compile(r'(\w+)\s*=>\s*<<"([^"]*)"')


class HexRepository:
    def __init__(self, tree: Tree, manifest: str) -> None:
        config = addresses.text_of(addresses.user_folder("HEX_HOME", "~/.hex") / "hex.config")
        self._mirror = setting(*_MIRRORS) or "".join(_MIRROR.findall(config)[:1])
        self._repositories = {
            name: dict(_FIELD.findall(fields)) for name, fields in _REPOSITORY.findall(config)
        }

    async def releases(self, dependency: Dependency, lookups: Lookups) -> Releases:
        root, key = self._place(dependency.source)
        return await lookups.get(joined(root, f"packages/{dependency.package}"), _parse, key)

    def _place(self, name: str) -> tuple[str, str | None]:
        """A key goes only to its own repository, never to a mirror."""
        if name == "hexpm" and self._mirror:
            return self._mirror, None
        known = self._repositories.get(name, {})
        parent, _, organization = name.partition(":")
        if "url" not in known and parent != "hexpm":
            raise Unavailable(f"its repository is unknown here; run `mix hex.repo add {name} URL`")
        public = addresses.public_root("hex") + (organization and f"repos/{organization}")
        return known.get("url", public), known.get("auth_key")


@dataclass
class _Release(BaseMessage):
    version: Annotated[str, Field(1)] = ""
    retired: Annotated[bytes | None, Field(4)] = None


@dataclass
class _Package(BaseMessage):
    releases: Annotated[list[_Release], Field(1)] = field(default_factory=list)


@dataclass
class _Signed(BaseMessage):
    payload: Annotated[bytes, Field(1)] = b""


def _parse(page: bytes) -> Iterator[Release]:
    """The signature is left for Mix to check, when it fetches what was chosen."""
    # A server that labels the file as encoded has had it unpacked on the way.
    signed = gzip.decompress(page) if page.startswith(b"\x1f\x8b") else page
    for release in _Package.loads(_Signed.loads(signed).payload).releases:
        yield Release(version=release.version, withdrawn=release.retired is not None)
