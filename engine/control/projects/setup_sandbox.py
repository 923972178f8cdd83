"""Setup's trial of the gates the other way: in the sandbox if they ran outside it, or outside."""

import asyncio
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engine.control.projects import gates as gate_controls
from engine.control.projects import registry
from engine.control.projects.health import sandbox_of
from engine.control.projects.registry import ProjectFields
from engine.control.projects.setup_dialogue import Dialogue, Offer
from engine.control.projects.setup_trials import NotReady, Trial, obstacle, outcome_of
from engine.formations.checks.gate_proposal.formation import GateProposalCompleted, GatesProposed
from engine.gateways.checks import Check
from engine.gateways.confinement.layout import Unconfinable
from engine.gateways.confinement.refusals import Refusal, refusals
from stores.settings.gates import GATES_FILE
from stores.settings.registry import Project
from stores.store import Store
from stores.text import one_line
from stores.work.runs import GateResult

_KEY = "gate_sandbox"
_LISTS = {"--gate-read": "gate_read", "--gate-write": "gate_write", "--gate-env": "gate_env"}
_FLAGS = "--gate-read PATH, --gate-write PATH, --gate-env NAME or --gate-network true"


@dataclass(frozen=True)
class SandboxSetup:
    store: Store
    name: str
    dialogue: Dialogue
    tell: Callable[[Check], None]

    @property
    def _project(self) -> Project:
        return registry.get_project(self.store, self.name)

    async def require(self) -> None:
        await asyncio.to_thread(sandbox_of(self.store, self._project).require)

    async def switch_on(self, passed: GateProposalCompleted, *, was_confined: bool) -> bool:
        """If the owner has not chosen, and the gates do as well in it. Returns whether it did."""
        if self._project.gate_sandbox is not None or self._project.confines_gates:
            return False
        if not (was_confined or await self._does_as_well(passed)):
            return False
        await registry.edit_project(self.store, self.name, ProjectFields(gate_sandbox=True))
        detail = "set to true: the gates pass in the sandbox, which also holds setup and git hooks"
        self.tell(Check(subject=_KEY, status="ok", detail=detail))
        return True

    async def rule_out(self, failed: Trial, given: GatesProposed) -> None:
        """Raises NotReady if it is only in the sandbox that they fail."""
        offer = Offer("They fail in the sandbox. Try them on trunk outside it, to compare?")
        if not (self._project.confines_gates and await self.dialogue.agrees(offer)):
            return
        if (await self._try(given, confined=False)).passes(given.gates):
            detail, fix = await self._what_was_refused(failed, failed.failed, given)
            raise NotReady(detail, fix)

    async def _does_as_well(self, passed: GateProposalCompleted) -> bool:
        try:
            await self.require()
        except Unconfinable as error:
            detail = "left off, so gates will run an agent's code as you"
            self.tell(Check(subject=_KEY, status="warning", detail=detail, fix=str(error)))
            return False
        offer = Offer("Try them in a sandbox too, and keep that on if they pass?", implied=True)
        if await obstacle(self.store, self.dialogue) or not await self.dialogue.agrees(offer):
            return False
        given = GatesProposed(proposed_by=GATES_FILE, gates=passed.gates)
        trial = await self._try(given, confined=True)
        green = {it.name for it in passed.results if it.passed}
        red = [it for it in trial.failed if it.name in green]
        if trial.done and not red:
            return True
        if trial.done:
            self.dialogue.show_gates(trial.done)
        detail, fix = await self._what_was_refused(trial, red, given)
        self.tell(Check(subject=_KEY, status="warning", detail=f"left off; {detail}", fix=fix))
        return False

    async def _try(self, given: GatesProposed, *, confined: bool) -> Trial:
        item = await gate_controls.try_gates(self.store, self._project, given, confined=confined)
        where = "in the sandbox" if confined else "outside the sandbox"
        return await outcome_of(self.store, self.dialogue, item, where)

    async def _what_was_refused(
        self, trial: Trial, red: Sequence[GateResult], given: GatesProposed
    ) -> tuple[str, str]:
        """And how to allow it. With no `red` gate, it was the setup command that failed."""
        project, names = self._project, ", ".join(it.name for it in red)
        reason = one_line(trial.item.reason, 400).removesuffix(".")
        setup_command = project.setup_command or given.setup_command or ""
        if not (red or setup_command):  # Nothing ran, so allowing more would not help.
            return (
                f"they could not be tried in the sandbox: {reason}",
                "Mend that, and set up again.",
            )
        sandbox = sandbox_of(self.store, project).but(network=project.gate_network or not red)
        runs = [(it.command, it.output) for it in red]
        runs = runs or [(setup_command, trial.item.reason)]
        each = [await asyncio.to_thread(refusals, sandbox, self.store.home, *run) for run in runs]
        found = list(dict.fromkeys(refusal for some in each for refusal in some))
        fault = f"red only in the sandbox: {names or reason}"
        if not found:
            fix = f"Give `{_edit(project, ())}` what they need, with {_FLAGS}."
            return f"{fault}. The output does not say what was refused", fix
        fix = f"If an agent's code may have that, run `{_edit(project, found)}` and set up again."
        return f"{fault}. It seems to have refused {', '.join(it.what for it in found)}", fix


def _edit(project: Project, found: Sequence[Refusal]) -> str:
    """A flag replaces its list, so what is allowed already is said again."""
    used = {it.flag[0] for it in found}
    kept = [
        (flag, str(value))
        for flag, key in _LISTS.items()
        for value in (getattr(project, key) if flag in used else ())
    ]
    flags = (word for flag in (*kept, *(it.flag for it in found)) for word in flag)
    return shlex.join(["foundry", "registry", "edit", project.name, *flags])
