"""Keeping the import paths of a release working after the code has moved.

`forwarding.txt` says where each has gone. Nothing is imported until an old path is asked for, and
Foundry's own code never asks: to a type checker they do not exist.
"""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

with open(os.path.join(os.path.dirname(__file__), "forwarding.txt"), encoding="utf-8") as _table:
    _MOVED = dict(line.split() for line in _table if line[0] not in "#\n")
_MODULES = {old.partition(":")[0] for old in _MOVED}
_PACKAGES = {old.rsplit(".", n)[0] for old in _MODULES for n in range(1, old.count("."))}


class _Forwarder:
    """A finder, and the loader of the modules and packages that are gone."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _MODULES and name not in _PACKAGES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:  # An upgrade can leave an empty folder behind.
            return ModuleSpec(name, self, is_package=name in _PACKAGES)  # type: ignore[arg-type]
        if name in _MODULES:
            spec.loader = _WithOldNames(name, spec.origin)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__
        moved = import_module(_MOVED[old]) if old in _MOVED else None
        if moved and old not in _PACKAGES and not _moved_names(old):
            sys.modules[old] = moved
        else:
            _add_old_names(module, rest_from=moved)


class _WithOldNames(SourceFileLoader):
    """Loads a module that is still there, though some of its names are not."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _add_old_names(module)


def _moved_names(module: str) -> list[str]:
    return [old.partition(":")[2] for old in _MOVED if old.startswith(f"{module}:")]


def _add_old_names(module: ModuleType, rest_from: ModuleType | None = None) -> None:
    def listing() -> list[str]:
        return sorted({*vars(rest_from or module), *_moved_names(module.__name__)})

    def find(name: str) -> object:
        if new := _MOVED.get(f"{module.__name__}:{name}"):
            home, _, new_name = new.partition(":")
            return getattr(import_module(home), new_name)
        if name == "__all__":
            return [each for each in listing() if not each.startswith("_")]
        if rest_from and not name.startswith("__"):
            return getattr(rest_from, name)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module).update(__getattr__=find, __dir__=listing)


_FORWARDER = _Forwarder()


def install() -> None:
    if _FORWARDER not in sys.meta_path:
        sys.meta_path.insert(0, _FORWARDER)
