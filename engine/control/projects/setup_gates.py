"""Setup's longest step: finding gates, trying them in a worktree, and getting them onto trunk."""

import shlex
from collections.abc import Callable
from functools import partial

from engine.change.gate_file import gates_on_disk, trunk_gates
from engine.change.landing.trunk import Trunk
from engine.control.projects import gates as gate_controls
from engine.control.projects import registry
from engine.control.projects.registry import ProjectFields
from engine.control.projects.setup_dialogue import Dialogue, Offer
from engine.control.projects.setup_sandbox import SandboxSetup
from engine.control.projects.setup_trials import NotReady, Trial, last_trial, obstacle, outcome_of
from engine.formations.checks.gate_proposal import conventions
from engine.formations.checks.gate_proposal.conventions import Proposal
from engine.formations.checks.gate_proposal.formation import (
    NONE_FOUND,
    GatesProposed,
)
from engine.gateways.checks import Check
from engine.gateways.git import Repository
from engine.work.allowance import Allowances
from engine.work.conditions import Conditions
from engine.work.providers import provider_for
from stores.database import Tx
from stores.errors import FoundryError
from stores.record import Json
from stores.settings.gates import GATES_FILE, Gate
from stores.settings.registry import Project
from stores.store import Store
from stores.text import counted
from stores.work import outages
from stores.work.runs import GateResult, failures


class GateSetup:
    def __init__(
        self, store: Store, project: Project, dialogue: Dialogue, tell: Callable[[Check], None]
    ) -> None:
        self._store, self._project, self._dialogue, self._tell = store, project, dialogue, tell
        self.results: tuple[GateResult, ...] = ()
        self.written: Json = {}
        self._sandbox = SandboxSetup(store, project.name, dialogue, tell)

    async def run(self, *, ask_agent: bool) -> None:
        try:
            await self._run(ask_agent)
        except FoundryError as error:
            fix = error.fix if isinstance(error, NotReady) else None
            self._tell(Check(subject="gates", status="problem", detail=str(error), fix=fix))

    async def _run(self, ask_agent: bool) -> None:
        project, trunk = self._project, await self._trunk()
        base = await trunk.newest()
        binding = await trunk_gates(trunk.repository, base)
        owners = binding or gates_on_disk(project.path)
        has_file = bool(binding) or (project.path / GATES_FILE).exists()
        if has_file and not any(gate.required for gate in owners):
            raise NotReady(
                f"{GATES_FILE} has no required gate, so every task will wait for you to land it",
                f'Give a gate "required": true, and commit that to {project.branch}.',
            )
        trial = await self._earlier_trial(owners, base)
        if trial is None and await self._dialogue.agrees(self._offer_of_trial(owners, ask_agent)):
            trial = await self._first_to_pass(owners, ask_agent)
        if trial is None or trial.done is None:
            if not binding:
                raise NotReady(f"{project.branch} has none, so every task will wait for you")
            self._tell(Check(subject="gates", status="warning", detail="not tried"))
            return
        self.results = trial.done.results
        await self._keep_setup_command(trial.done.setup_command)
        if not owners:
            gate_controls.write_gates(project, trial.done.gates)
            self._warn_of_demoted()
        if not binding:
            await self._commit()
        required = ", ".join(gate.name for gate in owners or trial.done.gates if gate.required)
        state = f"{GATES_FILE} is on" if binding else f"committed {GATES_FILE} to"
        detail = f"{state} {project.branch}; a change must pass {required}"
        self._tell(Check(subject="gates", status="ok", detail=detail))
        was_confined = bool(trial.confined) and not trial.failed
        if await self._sandbox.switch_on(trial.done, was_confined=was_confined):
            self.written["gate_sandbox"] = True

    async def _trunk(self) -> Trunk:
        repository = await Repository.of(self._store.home, self._project)
        return await Trunk.of(repository, self._project, fetch=False)

    def _offer_of_trial(self, owners: tuple[Gate, ...], ask_agent: bool) -> Offer:
        if owners:
            question = f"Try its {counted(len(owners), 'gate')} in a fresh worktree?"
        else:
            provider = provider_for(self._project, self._store.agents.current())
            find = f"Have {provider} propose gates (one agent run)" if ask_agent else "Find gates"
            question = f"{find}, try them in a fresh worktree, and write {GATES_FILE}?"
        return Offer(question, implied=True)

    async def _earlier_trial(self, owners: tuple[Gate, ...], base: str) -> Trial | None:
        """One that still stands. It may be running yet, if the last setup was interrupted."""
        trial = await self._store.db.read(partial(last_trial, project=self._project.name))
        if trial and trial.item.state.is_live:
            trial = await outcome_of(self._store, self._dialogue, trial.item)
        if not (trial and trial.done and trial.passes(owners)) or not trial.speaks_for(
            self._project
        ):
            return None
        if self._project.setup_command not in (None, trial.done.setup_command):
            return None
        if owners:
            return trial
        if trial.base != base:
            return None
        self._dialogue.show_gates(trial.done)
        question = f"These passed when they were last tried. Write them to {GATES_FILE}?"
        return trial if await self._dialogue.agrees(Offer(question, implied=True)) else None

    async def _first_to_pass(self, owners: tuple[Gate, ...], ask_agent: bool) -> Trial:
        store, project = self._store, self._project
        if in_the_way := await obstacle(store, self._dialogue):
            raise in_the_way
        if project.confines_gates:
            await self._sandbox.require()
        ask_agent = ask_agent and not await store.db.read(self._agent_is_held)
        trials: list[Trial] = []
        tried: list[Proposal] = []
        for given in self._candidates(owners, ask_agent):
            if given and _as_run(given, project.setup_command) in tried:
                continue
            if trials and given:
                self._say_retrying(trials[-1], given)
            trial = await self._run_trial(given)
            if trial.passes(owners):
                return await self._with_fewer_red(trial)
            if given:
                await self._sandbox.rule_out(trial, given)
            trials.append(trial)
            if ran := trial.done or given:
                tried.append(_as_run(ran, project.setup_command))
        raise self._why_not(trials, owners)

    async def _run_trial(self, given: GatesProposed | None) -> Trial:
        item = await gate_controls.try_gates(self._store, self._project, given)
        trial = await outcome_of(self._store, self._dialogue, item)
        if trial.done:
            self.results = trial.done.results
            self._dialogue.show_gates(trial.done)
        return trial

    async def _with_fewer_red(self, trial: Trial) -> Trial:
        """A green linter must not hide that the tests only lack their dependencies."""
        done = trial.done
        if not done or done.setup_command or not trial.red:
            return trial
        asked = tuple(it.but(required=it.required or it.name in trial.red) for it in done.gates)
        if not (installed := conventions.with_dependencies(self._project.path, asked)):
            return trial
        given = GatesProposed(proposed_by=done.proposed_by, **dict(installed))
        self._say_retrying(trial, given)
        again = await self._run_trial(given)
        return again if again.done and again.red < trial.red else trial

    def _agent_is_held(self, tx: Tx) -> bool:
        """By the day's cap or an outage, either of which could last for hours."""
        conditions = Conditions.of(self._store)
        is_down = provider_for(self._project, conditions.agents) in outages.current(tx)
        return is_down or Allowances(tx, conditions).daily_hold() is not None

    def _candidates(self, owners: tuple[Gate, ...], ask_agent: bool) -> list[GatesProposed | None]:
        """None stands for the agent's proposal. Dependencies are installed only if need be."""
        root = self._project.path
        plain = Proposal(gates=owners) if owners else conventions.by_convention(root)
        installed = conventions.with_dependencies(root, owners)
        author = GATES_FILE if owners else "convention"
        found = [GatesProposed(proposed_by=author, **dict(plain))] if plain.gates else []
        if installed and not self._project.setup_command:
            found.append(GatesProposed(proposed_by=author, **dict(installed)))
        return [None, *found] if ask_agent and not owners else [*found]

    def _say_retrying(self, last: Trial, given: GatesProposed) -> None:
        fault = f"red: {failures(last.done.results)}" if last.done else last.item.reason
        after = f" after `{given.setup_command}`" if given.setup_command else ""
        detail = f"{fault}; trying {', '.join(gate.command for gate in given.gates)}{after}"
        self._tell(Check(subject="gates", status="warning", detail=detail))

    def _why_not(self, trials: list[Trial], owners: tuple[Gate, ...]) -> NotReady:
        name, branch = shlex.quote(self._project.name), self._project.branch
        install = f"`foundry registry edit {name} --setup-command COMMAND`"
        if red := failures(self.results):
            kept = "" if owners else f", so {GATES_FILE} was not written"
            return NotReady(
                f"red on {branch}: {red}{kept}",
                f"Mend {branch}. If a fresh checkout needs something installed, run {install}."
                " For files that git ignores, give --copy GLOB.",
            )
        if owners or any(NONE_FOUND not in trial.item.reason for trial in trials):
            return NotReady(trials[-1].item.reason, f"To name another setup, run {install}.")
        for trial in trials:  # It says what became of asking the agent.
            self._tell(Check(subject="gates", status="warning", detail=trial.item.reason))
        example = '{"gates": [{"name": "test", "command": "make test", "required": true}]}'
        return NotReady(
            "none were found, so every task will wait for you to land it",
            f"Name your checks in {GATES_FILE}, as in {example}.",
        )

    async def _keep_setup_command(self, command: str | None) -> None:
        if not command or self._project.setup_command:
            return
        if not await self._dialogue.agrees(Offer(f"Run `{command}` in each new worktree?")):
            raise NotReady(f"they need `{command}`, which is not the project's setup command")
        await registry.edit_project(
            self._store, self._project.name, ProjectFields(setup_command=command)
        )
        self.written["setup_command"] = command
        self._tell(Check(subject="setup_command", status="ok", detail=f"set to `{command}`"))

    def _warn_of_demoted(self) -> None:
        if red := failures(self.results):
            detail = f"red on {self._project.branch}, so written as not required: {red}"
            fix = f"Changes can land while that fails. Mend it, then require it in {GATES_FILE}."
            self._tell(Check(subject="gates", status="warning", detail=detail, fix=fix))

    async def _commit(self) -> None:
        project, trunk = self._project, await self._trunk()
        waiting = f"{GATES_FILE} is in the checkout, but tasks use only that of {project.branch}"
        if not (trunk.local and await trunk_gates(trunk.repository, trunk.local)):
            if (await trunk.repository.checkouts()).get(project.path.resolve()) != project.branch:
                raise NotReady(waiting, f"Run `git switch {shlex.quote(project.branch)}`.")
            if trunk.remote and not await trunk.holds_locally(trunk.remote):
                raise NotReady(waiting, f"Pull first: it is behind {trunk.remote_branch}.")
            if not await self._dialogue.agrees(Offer(f"Commit {GATES_FILE} to {project.branch}?")):
                raise NotReady(waiting, "Commit it.")
            await gate_controls.commit_gates(self._store, project)
        if trunk.origin_leads and trunk.remote:
            detail = f"pull requests build on {trunk.remote_branch}, which lacks {GATES_FILE}"
            raise NotReady(detail, f"Push {project.branch}.")


def _as_run(proposal: Proposal, setup_command: str | None) -> Proposal:
    """Only what decides how a trial goes."""
    gates = tuple(Gate(name="gate", command=gate.command, required=True) for gate in proposal.gates)
    return Proposal(gates=gates, setup_command=setup_command or proposal.setup_command)
