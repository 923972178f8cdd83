"""Making a command that was written for the engine's host fit this one."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from engine.gateways.agents import codex_config
from engine.gateways.agents.caches import prepare_caches
from engine.gateways.confinement.layout import Confined
from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.confinement.toolchains import files_of
from engine.gateways.environment import agent_environment, child_environment
from engine.gateways.processes.order import Order
from engine.gateways.remote.worker.checkout import Checkout
from engine.gateways.remote.worker.disk import Run
from stores.errors import FoundryError


class Settling:
    def __init__(self, run: Run, order: Order, checkout: Checkout) -> None:
        self._run, self._order, self._checkout = run, order, checkout
        self._here = {
            "worktree": checkout.files,
            "git_dir": checkout.files / ".git",
            "temp": checkout.temp(),
            "sessions": run.folder / "sessions",
            "gate_logs": run.folder / "gate-logs",
            "agent_cache": run.root / "caches/agents",
            "gate_cache": run.root / "caches/gates",
        }
        self._here["sessions"].mkdir(exist_ok=True)
        there = order["places"]
        moves = {there[role]: str(path) for role, path in self._here.items() if role in there}
        # A path may also be inside JSON, where it is spelt with escapes.
        self._moves = {_in_json(old): _in_json(new) for old, new in moves.items()} | moves
        longest_first = sorted(self._moves, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._moves[found[0]], text)

    def path(self, path: str) -> Path:
        """What is in the home of the engine's user is looked for in the home of the worker's."""
        moved, home = self.text(path), self._order["places"]["user"]
        if moved == path and home != os.sep and Path(path).is_relative_to(home):
            return Path.home() / Path(path).relative_to(home)
        return Path(moved)

    def command(self) -> Confined:
        order = self._order
        program, *arguments = map(self.text, order["spec"]["argv"])
        variables = {name: self.text(value) for name, value in order["variables"].items()}
        if order["pass_env"] is None:
            return self.held([program, *arguments], variables, order["sandbox"])
        environment = agent_environment(order["pass_env"], ())
        wanted = str(self.path(program))
        if not (found := shutil.which(wanted, path=environment["PATH"])):
            raise FoundryError(f"{wanted} was not found. Install it there, and log in.")
        argv = [os.path.abspath(found), *map(codex_config.filled_in, arguments)]
        prepare_caches(self._here["agent_cache"], environment)
        if order["sandbox"] is None:
            return Confined(argv, environment | variables)
        return self.held(argv, variables, order["sandbox"], files_of(argv))

    def held(
        self,
        argv: Sequence[str],
        variables: Mapping[str, str],
        allowed: dict[str, Any] | None,
        reads: Sequence[Path] = (),
    ) -> Confined:
        if allowed is None:
            return Confined(argv, {**child_environment(), **variables})
        sandbox = Sandbox(**allowed).but(
            directory=self._here["worktree"],
            git_dir=self._here["git_dir"],
            temp=self._here["temp"],
            cache=self._cache(allowed["cache"]),
            readable=(*map(self.path, allowed["readable"]), *reads),
            writable=tuple(map(self.path, allowed["writable"])),
            private=(self._run.root,),
            scratch=self._run.folder / "sandbox",
        )
        sandbox.require()
        return sandbox.confine(argv, sandbox.directory, variables)

    def _cache(self, path: str) -> Path:
        moved = self.text(path)
        return self._run.folder / "cache" if moved == path else Path(moved)


def _in_json(text: str) -> str:
    return json.dumps(text)[1:-1]
