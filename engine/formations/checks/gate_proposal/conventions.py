"""The gates that a manifest suggests: a hint for the agent, and the answer if there is none."""

import re
from contextlib import suppress
from pathlib import Path

from stores.formats import limits
from stores.record import Record
from stores.settings.gates import Gate

_NODE_CLIENTS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
}
_ONE_COMMAND = {
    "Cargo.toml": "cargo test --workspace",
    "go.mod": "go test ./...",
    "mix.exs": "mix deps.get && mix test",
    "Package.swift": "swift test",
    "gradlew": "./gradlew check --no-daemon",
}
_PYTHON_SETTINGS = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "conftest.py")
_CHECKS = ("lint", "typecheck", "check", "test")


class Proposal(Record):
    gates: tuple[Gate, ...]
    setup_command: str | None = None


def by_convention(root: Path) -> Proposal:
    targets = re.findall(r"^([\w-]+)\s*:(?!=)", _text(root / "Makefile"), re.MULTILINE)
    if found := {name: f"make {name}" for name in _CHECKS if name in targets}:
        return _proposal(found)
    for manifest, command in _ONE_COMMAND.items():
        if (root / manifest).exists():
            return _proposal({"test": command})
    return _node(root) or _python(root)


def _node(root: Path) -> Proposal | None:
    known = (found for lock, found in _NODE_CLIENTS.items() if (root / lock).exists())
    client, setup = next(known, ("npm", "npm install --no-package-lock"))
    with suppress(ValueError, AttributeError, TypeError):
        scripts = limits.load_json(_text(root / "package.json")).get("scripts", {})
        if found := {name: f"{client} run {name}" for name in _CHECKS if name in scripts}:
            return _proposal(found, setup)
    return None


def _python(root: Path) -> Proposal:
    tests = [*root.glob("test*.py"), *root.glob("test*/**/test*.py")]
    if not tests:
        return _proposal({})
    if (root / "uv.lock").exists():
        return _proposal({"test": "uv run pytest -q"}, "uv sync --frozen")
    if any("pytest" in _text(path) for path in (*map(root.joinpath, _PYTHON_SETTINGS), *tests)):
        return _proposal({"test": "python3 -m pytest -q"})
    start = (
        " -s tests"
        if (root / "tests").is_dir() and not (root / "tests/__init__.py").exists()
        else ""
    )
    return _proposal({"test": f"python3 -m unittest discover{start}"})


def _proposal(commands: dict[str, str], setup: str | None = None) -> Proposal:
    gates = (Gate(name=name, command=command, required=True) for name, command in commands.items())
    return Proposal(gates=tuple(gates), setup_command=setup)


def _text(path: Path) -> str:
    return limits.read_text(path).replace("\r\n", "\n")
