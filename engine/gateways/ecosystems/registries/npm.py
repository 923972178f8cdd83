"""npm's package metadata, from the registry that `.npmrc` or `bunfig.toml` names."""

import os
import re
import shutil
from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, urlsplit

from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.registries import addresses
from engine.gateways.ecosystems.registries.lookups import Lookups, Release
from engine.gateways.ecosystems.tree import Tree, beside
from stores.formats import limits
from stores.record import Json

_ACCEPT = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*"
_LINE = re.compile(r"""^\s*([^#;=\s][^=\n]*?)[ \t]*=[ \t]*("[^"]*"|'[^']*'|[^#;\r\n]*)""", re.M)


class NpmRegistry:
    def __init__(self, tree: Tree, manifest: str) -> None:
        given = {
            name[11:] if name[11:13] == "//" else name[11:].lower(): value
            for name, value in os.environ.items()
            if name.lower().startswith("npm_config_") and value
        }
        of_user = Path(given.get("userconfig", "~/.npmrc")).expanduser()
        self._config = _npmrc(addresses.text_of(of_user))
        self._config |= _npmrc(tree.text(beside(manifest, ".npmrc")))
        if beside(manifest, "bun.lock") in tree.files:
            self._config |= _bunfig(addresses.toml_of(Path("~/.bunfig.toml").expanduser()))
            self._config |= _bunfig(tree.toml(beside(manifest, "bunfig.toml")))
        self._config |= given
        self._config = _npmrc(addresses.text_of(self._global_file())) | self._config

    async def releases(self, dependency: Dependency, lookups: Lookups) -> list[Release]:
        """Like npm, it stops at `latest`, unless the project has gone past that itself."""
        scope = dependency.package.rpartition("/")[0]
        root = self._config.get(f"{scope}:registry") or self._config.get("registry")
        root = root or addresses.public_root("npm")
        url = addresses.joined(root, quote(dependency.package, safe="@").replace("%2F", "%2f"))
        found = await lookups.get(url, _parse, self._login(url), _ACCEPT)
        gone_past = any(
            each.ahead_of_latest and each.version == dependency.locked for each in found
        )
        return [each for each in found if gone_past or not each.ahead_of_latest]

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

    def _global_file(self) -> Path:
        node = Path(shutil.which("node") or os.devnull).resolve()
        prefix = self._config.get("prefix") or node.parent.parent
        return Path(self._config.get("globalconfig") or f"{prefix}/etc/npmrc").expanduser()


def _parse(page: bytes) -> Iterator[Release]:
    document = limits.load_json(page)
    latest = document.get("dist-tags", {}).get("latest", "")
    for version, entry in document["versions"].items():
        ahead = versions.is_below(Ecosystem.NPM, latest, version)
        yield Release(
            version=version, withdrawn=bool(entry.get("deprecated")), ahead_of_latest=ahead
        )


def _npmrc(text: str) -> dict[str, str]:
    return {
        _expanded(key).strip("\"'"): _expanded(value.strip().strip("\"'"))
        for key, value in _LINE.findall(text)
    }


def _bunfig(document: Json) -> dict[str, str]:
    """Restated as `.npmrc` would have it."""
    config: dict[str, str] = {}
    install = document.get("install", {})
    scopes = {f"@{s.lstrip('@')}:registry": to for s, to in install.get("scopes", {}).items()}
    for key, stated in {"registry": install.get("registry", {}), **scopes}.items():
        stated = {"url": stated} if isinstance(stated, str) else stated
        entry = {name: os.path.expandvars(value) for name, value in stated.items()}
        if url := entry.get("url"):
            place = f"//{addresses.host_of(url)}{urlsplit(url).path}"
            login = addresses.basic(entry.get("username"), entry.get("password")) or ""
            config |= {key: url, f"{place}:_auth": login.removeprefix("Basic ")}
            config |= {f"{place}:_authToken": entry.get("token", "")}
    return {key: value for key, value in config.items() if value}


def _expanded(text: str) -> str:
    return re.sub(r"\$\{(\w+)\??\}", lambda found: os.environ.get(found[1], ""), text)
