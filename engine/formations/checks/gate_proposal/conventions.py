"""The gates that a manifest suggests: a hint for the agent, and the answer if there is none."""

import re
import shlex
import tomllib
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
_UV_SYNC = "uv sync --frozen"
_SYSTEM_PYTHON = re.compile("^(PYTHONPATH=src )?python3")
_OWN_PYTHON = ".venv/bin/python"
_FOR_TESTS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = (
    "requirements-{}.txt",
    "requirements_{}.txt",
    "requirements/{}.txt",
    "{}-requirements.txt",
)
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


def with_dependencies(root: Path, gates: tuple[Gate, ...] = ()) -> Proposal | None:
    """These gates, or else the conventional ones, after installing what the manifests declare."""
    in_virtualenv = any(".venv/" in gate.command for gate in gates)
    if not gates:
        usual = by_convention(root).gates
        gates = tuple(it.but(command=_SYSTEM_PYTHON.sub(_OWN_PYTHON, it.command)) for it in usual)
        in_virtualenv = gates != usual
    if (root / "uv.lock").exists():
        setup: str | None = _UV_SYNC
    elif in_virtualenv:
        setup = _pip_install(root, any("pytest" in gate.command for gate in gates))
    else:
        setup = _node_client(root)[1] if (root / "package.json").exists() else None
    return Proposal(gates=gates, setup_command=setup) if gates and setup else None


def _pip_install(root: Path, with_pytest: bool) -> str | None:
    try:
        manifest = tomllib.loads(_text(root / "pyproject.toml"))
        extras = [*manifest.get("project", {}).get("optional-dependencies", ())]
        groups = dict(manifest.get("dependency-groups", {}))
    except (ValueError, AttributeError, TypeError):
        manifest, extras, groups = {}, [], {}
    wanted = []
    if {"project", "build-system"} & manifest.keys() or (root / "setup.py").exists():
        wanted += ["-e", next((f".[{name}]" for name in _FOR_TESTS if name in extras), ".")]
    lists = [form.format(name) for name in _FOR_TESTS for form in _REQUIREMENTS]
    for_tests = [name for name in lists if (root / name).is_file()][:1]
    for name in ("requirements.txt", *for_tests):
        wanted += ["-r", name] if (root / name).is_file() else []
    group = next((name for name in _FOR_TESTS if name in groups), None)
    wanted += ["--group", group] if group else []
    wanted += ["pytest"] if with_pytest else []
    pip = ".venv/bin/pip install -q"
    newer_pip = f" && {pip} 'pip>=25.1'" if group else ""  # The first that knows --group.
    return f"python3 -m venv .venv{newer_pip} && {pip} {shlex.join(wanted)}" if wanted else None


def _node_client(root: Path) -> tuple[str, str]:
    known = (found for lock, found in _NODE_CLIENTS.items() if (root / lock).exists())
    return next(known, ("npm", "npm install --no-package-lock"))


def _node(root: Path) -> Proposal | None:
    client, setup = _node_client(root)
    with suppress(ValueError, AttributeError, TypeError):
        scripts = limits.load_json(_text(root / "package.json")).get("scripts", {})
        if found := {name: f"{client} run {name}" for name in _CHECKS if name in scripts}:
            return _proposal(found, setup)
    return None


def _python(root: Path) -> Proposal:
    beside = [*root.glob("test*.py"), *root.glob("test*/**/test*.py")]
    in_src = _tests_in_packages(root / "src")
    tests = [*beside, *_tests_in_packages(root), *in_src]
    if not tests:
        return _proposal({})
    if (root / "uv.lock").exists():
        return _proposal({"test": "uv run pytest -q"}, _UV_SYNC)
    # Without its own code on the path, the tests would pass or fail on some installed copy.
    python = "PYTHONPATH=src python3" if any(root.glob("src/*/__init__.py")) else "python3"
    if any("pytest" in _text(path) for path in (*map(root.joinpath, _PYTHON_SETTINGS), *tests)):
        return _proposal({"test": f"{python} -m pytest -q"})
    # With nothing to discover, unittest passes, and such a gate would vouch for any change.
    tests = [it for it in tests if it in beside or _is_discovered(it, root)]
    if not tests:
        return _proposal({})
    start = " -s src" if set(tests) <= set(in_src) else ""
    if beside and (root / "tests").is_dir() and not (root / "tests/__init__.py").exists():
        start = " -s tests"
    return _proposal({"test": f"{python} -m unittest discover{start}"})


def _tests_in_packages(folder: Path) -> list[Path]:
    return [test for it in folder.glob("*/__init__.py") for test in it.parent.rglob("test_*.py")]


def _is_discovered(test: Path, root: Path) -> bool:
    """unittest looks only in packages."""
    folders = set(test.parents) - {root / "src", root, *root.parents}
    return all((folder / "__init__.py").exists() for folder in folders)


def _proposal(commands: dict[str, str], setup: str | None = None) -> Proposal:
    gates = (Gate(name=name, command=command, required=True) for name, command in commands.items())
    return Proposal(gates=tuple(gates), setup_command=setup)


def _text(path: Path) -> str:
    return limits.read_text(path).replace("\r\n", "\n")
