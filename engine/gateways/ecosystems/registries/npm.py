"""npm's package metadata, from the registry that the project's package manager asks."""

import re
from base64 import b64decode
from collections.abc import Iterator
from fnmatch import fnmatchcase
from urllib.parse import quote, urlsplit

from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.registries import addresses, waiting
from engine.gateways.ecosystems.registries.lookups import Lookups, Release
from engine.gateways.ecosystems.registries.npm_settings import settings_for
from engine.gateways.ecosystems.tree import Tree
from stores.formats import limits

_SHORT = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*"
_WITH_DATES = "application/json"


class NpmRegistry:
    def __init__(self, tree: Tree, manifest: str) -> None:
        self._settings = settings_for(tree, manifest)
        self._config = self._settings.config

    async def releases(self, dependency: Dependency, lookups: Lookups) -> list[Release]:
        """Like npm, it stops at `latest`, unless the project has gone past that itself."""
        package, cutoffs = dependency.package, self._settings.cutoffs
        scope = package.rpartition("/")[0]
        root = self._config.get(f"{scope}:registry") or self._config.get("registry")
        root = root or addresses.public_root("npm")
        url = addresses.joined(root, quote(package, safe="@").replace("%2F", "%2f"))
        cutoff = cutoffs.get(scope, cutoffs.get(""))
        found = await lookups.get(url, _parse, self._login(url), _WITH_DATES if cutoff else _SHORT)
        gone_past = any(
            each.ahead_of_latest and each.version == dependency.locked for each in found
        )
        return [
            each.but(too_new=False) if each.too_new and self._is_exempt(package, each) else each
            for each in (cutoff.applied(found) if cutoff else found)
            if gone_past or not each.ahead_of_latest
        ]

    def _is_exempt(self, package: str, release: Release) -> bool:
        for stated in self._settings.exempt:
            name, _, allowed = stated[1:].partition("@")
            if fnmatchcase(package, stated[:1] + name) and (
                not allowed or ranges.covers(Ecosystem.NPM, allowed, release.version)
            ):
                return True
        return False

    def _login(self, url: str) -> str | None:
        """That of the longest matching start of the address."""
        key = f"//{addresses.host_of(url)}{urlsplit(url).path}"
        while len(key := re.sub(r"([^/]+|/)$", "", key)) > len("//"):
            if token := self._config.get(f"{key}:_authToken"):
                return f"Bearer {token}"
            if encoded := self._config.get(f"{key}:_auth"):
                return f"Basic {encoded}"
            if password := self._config.get(f"{key}:_password"):
                username = self._config.get(f"{key}:username")
                return addresses.basic(username, b64decode(password).decode())
        return None


def _parse(page: bytes) -> Iterator[Release]:
    document = limits.load_json(page)
    latest = document.get("dist-tags", {}).get("latest", "")
    for version, entry in document["versions"].items():
        yield Release(
            version=version,
            withdrawn=bool(entry.get("deprecated")),
            ahead_of_latest=versions.is_below(Ecosystem.NPM, latest, version),
            published=waiting.instant(document.get("time", {}).get(version)),
        )
