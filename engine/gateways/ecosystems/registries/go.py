"""A Go module's releases, from `go list`, which knows the user's proxies and private modules."""

import re
from collections.abc import Iterator
from functools import partial

from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.manifests import go
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.registries import clients
from engine.gateways.ecosystems.registries.addresses import NotListed, Unavailable
from engine.gateways.ecosystems.registries.lookups import Lookups, Release
from engine.gateways.ecosystems.tree import Tree
from stores.formats import limits
from stores.record import Json

# It is asked outside any module, so no go.mod has a say and no toolchain is fetched.
_ALONE = {"GO111MODULE": "on", "GOWORK": "off", "GOTOOLCHAIN": "local", "GOFLAGS": "-mod=mod"}
_LIST = ("go", "list", "-m", "-e", "-json")
_MAJOR = re.compile(r"(.*[./]v)(\d+)")
_ABSENT = re.compile(r"404 Not Found|410 Gone|no matching versions|unknown revision|not found")
_MOST_MAJORS_AHEAD = 30


class GoModules:
    def __init__(self, tree: Tree, manifest: str) -> None:
        self._excluded = go.excluded(tree, manifest)
        self._proxies = clients.ask_now(("go", "env", "GOPROXY"), _ALONE)

    async def releases(self, dependency: Dependency, lookups: Lookups) -> list[Release]:
        module, locked = dependency.package, dependency.locked
        argv = (*_LIST, "-u", "-versions", f"{module}@{locked}")
        found = await lookups.run(argv, _ALONE | {"GOPROXY": self._proxies}, partial(_own, locked))
        allowed = [each for each in found if (module, each.version) not in self._excluded]
        return [*allowed, *await self._majors(module, locked, lookups)]

    async def _majors(self, module: str, locked: str, lookups: Lookups) -> list[Release]:
        """Each has a path of its own, which `go list -u` never looks at."""
        # The next one seldom exists, and `direct` would clone the repository to be sure of that.
        proxies = re.sub(r"[,|]direct$", "", self._proxies)
        suffixed = _MAJOR.fullmatch(module)
        stem = suffixed[1] if suffixed else f"{module}/v"
        first = max(int(locked.removeprefix("v").partition(".")[0]), 1) + 1
        found: list[Release] = []
        for major in range(first, first + _MOST_MAJORS_AHEAD):
            argv = (*_LIST, f"{stem}{major}@latest")
            if not (latest := await lookups.run(argv, _ALONE | {"GOPROXY": proxies}, _latest)):
                break
            found += latest
        return found


def _own(locked: str, output: bytes) -> Iterator[Release]:
    """No further than go itself would go: it passes over retracted and incompatible releases."""
    module = limits.load_json(output)
    if "Error" in module:
        raise _refusal(module["Error"])
    yield Release(
        version=locked, withdrawn=bool(module.get("Retracted") or module.get("Deprecated"))
    )
    newest = module.get("Update", {}).get("Version", locked)
    for version in dict.fromkeys([*module.get("Versions", []), newest]):
        if version != locked and not versions.is_below(Ecosystem.GO, newest, version):
            yield Release(version=version)


def _latest(output: bytes) -> Iterator[Release]:
    """The module itself has just been listed, so an error means that there is no such major."""
    module = limits.load_json(output)
    if "Error" not in module and not versions.names_a_commit(module["Version"]):
        yield Release(version=module["Version"])


def _refusal(error: Json) -> Unavailable:
    """Its own words are left out, since they quote the proxy's address."""
    if _ABSENT.search(error["Err"]):
        return NotListed("go finds no such module or version")
    return Unavailable("go cannot look it up; `go list -m -u all` says why")
