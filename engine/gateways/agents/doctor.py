"""Finding out, for `foundry doctor`, whether a provider's program is fit to run unattended."""

import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from engine.gateways.checks import Check
from engine.gateways.environment import agent_environment
from engine.gateways.probing import probe
from stores.errors import FoundryError
from stores.settings.agents import ProviderSettings
from stores.text import one_line

_TIMEOUT_SECONDS = 30
_VERSION = re.compile(r"\d+\.\d+\.\d+")


@dataclass(frozen=True)
class ProgramOutput:
    ok: bool
    output: str
    complaint: str


@dataclass(frozen=True)
class ProviderCheck:
    name: str
    settings: ProviderSettings

    @property
    def environment(self) -> dict[str, str]:
        """What an agent would get, so that a login which only the owner's shell has fails."""
        return agent_environment(self.settings.pass_env, remotes=())

    def ask(self, *argv: str, timeout: float = _TIMEOUT_SECONDS) -> ProgramOutput:
        try:
            done = probe(argv, self.environment, timeout)
        except subprocess.TimeoutExpired:
            return ProgramOutput(False, "", f"it gave no answer in {timeout:g} s")
        except OSError as error:
            return ProgramOutput(False, "", one_line(str(error)))
        said = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
        return ProgramOutput(done.returncode == 0, done.stdout, one_line(said, 200))

    def found(
        self,
        topic: str,
        detail: str,
        status: Literal["ok", "warning", "problem"] = "ok",
        fix: str | None = None,
    ) -> Check:
        return Check(subject=f"{self.name} {topic}".strip(), status=status, detail=detail, fix=fix)

    def version(self, program: str, verified: str, how_to_install: str) -> Check:
        reply = self.ask(program, "--version")
        version = _VERSION.search(reply.output)
        if not reply.ok or version is None:
            detail = f"{program} does not start: {reply.complaint}"
            return self.found("", detail, "problem", how_to_install)
        if _numbers(version[0]) < _numbers(verified):
            detail = f"{version[0]} is older than {verified}, and may not confine agents as asked"
            return self.found("", detail, "warning", how_to_install.replace("Install", "Update"))
        return self.found("", f"{version[0]} at {program}")

    def login(self, logged_in: bool, command: str) -> Check:
        if logged_in:
            return self.found("login", "logged in")
        fix = f"Run `{command}`, or list an API key's variable in {self.setting('pass_env')}."
        return self.found("login", "not logged in", "problem", fix)

    def keys(self, names: Iterable[str]) -> list[Check]:
        """A key that is passed bills by the token, and one that is withheld may be missed."""
        return [self._key(name) for name in names if os.environ.get(name)]

    def _key(self, name: str) -> Check:
        setting = self.setting("pass_env")
        if name in self.settings.pass_env:
            detail = f"{name} is passed on: runs are billed to it, and agents can read it"
            return self.found("key", detail, "ok", f"To stop that, take it out of {setting}.")
        detail = f"{name} is set but is not passed on, so runs are not billed to it"
        return self.found("key", detail, "warning", f"To use it, list it in {setting}.")

    def sandbox_trial(self, trial: ProgramOutput) -> Check:
        if trial.ok:
            return self.found("sandbox", "works")
        fix = "On Linux, let bwrap create user namespaces; AppArmor or a container may forbid it."
        return self.sandbox_fault(f"does not start: {trial.complaint}", fix)

    def sandbox_fault(self, fault: str, fix: str) -> Check:
        opt_out = f"Or run without one: set {self.setting('sandbox')} to false."
        return self.found("sandbox", fault, "problem", f"{fix} {opt_out}")

    def sandbox_off(self) -> Check:
        detail = "turned off: agents can write wherever you can"
        return self.found("sandbox", detail, "warning", f"Set {self.setting('sandbox')} to true.")

    def no_sandbox(self) -> Check:
        if self.settings.gate_sandbox:
            return self._gate_sandbox()
        if self.settings.confined:
            return self.found("sandbox", "none of Foundry's; confined on your word")
        fix = (
            f"Set {self.setting('gate_sandbox')} to true."
            " Or confine it yourself, then set `confined` there to true."
        )
        return self.found("sandbox", "none: agents can write wherever you can", "warning", fix)

    def _gate_sandbox(self) -> Check:
        from engine.gateways.confinement.sandbox import Sandbox  # Which imports this package.

        sandbox = Sandbox(directory=Path(), scratch=Path(), cache=Path())
        try:
            sandbox.require()
        except FoundryError as error:
            return self.found("sandbox", str(error), "problem")
        return self.found("sandbox", f"works: {sandbox.confinement.name}")

    def setting(self, key: str) -> str:
        return f"providers.{self.name}.{key} in agents.json"


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]
