"""Manifests and lockfiles, in the shapes that their tools write."""

import json


def npm_project(folder="", transitive=None, **dependencies):
    """Each dependency is a constraint and the version that is locked."""
    declared = {name: constraint for name, (constraint, _) in dependencies.items()}
    locked = {name: version for name, (_, version) in dependencies.items()} | (transitive or {})
    packages = {f"node_modules/{name}": {"version": version} for name, version in locked.items()}
    lock = {"lockfileVersion": 3, "packages": {"": {"dependencies": declared}, **packages}}
    return {
        f"{folder}package.json": json.dumps({"dependencies": declared}),
        f"{folder}package-lock.json": json.dumps(lock),
    }


def uv_project(index, python=">=3.11", **dependencies):
    declared = [name + constraint for name, (constraint, _) in dependencies.items()]
    packages = "".join(
        f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
        f'source = {{ registry = "{index}" }}\n'
        for name, (_, version) in dependencies.items()
    )
    return {
        "pyproject.toml": f'[project]\nname = "app"\ndependencies = {json.dumps(declared)}\n',
        "uv.lock": f'version = 1\nrequires-python = "{python}"\n{packages}',
    }


def holds_file(*holds):
    return {".dependency-holds.json": json.dumps({"version": 1, "holds": list(holds)})}
