"""Finding every class of a kind in the product."""

import importlib
import inspect
import pkgutil


def defined_in(package, base):
    found = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    for name in sorted(it.name for it in found if not it.name.endswith("__main__")):
        for _, kind in inspect.getmembers(importlib.import_module(name), inspect.isclass):
            if kind.__module__ == name and issubclass(kind, base):
                yield kind
