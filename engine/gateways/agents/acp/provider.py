"""The engine's side: how to start the client, and what `doctor` makes of its agent."""

import tempfile
from dataclasses import replace
from pathlib import Path

from engine.gateways.agents import schemas
from engine.gateways.agents.acp.order import Order, Rights
from engine.gateways.agents.agent import Agent, Invocation, Job
from engine.gateways.agents.doctor import ProgramOutput, ProviderCheck
from engine.gateways.agents.instructions import repository_instructions
from engine.gateways.agents.request import AgentRequest, FailureKind, Launch, SessionFiles
from engine.gateways.agents.streams.acp import Line, Opened, session_of
from engine.gateways.checks import Check
from engine.gateways.environment import is_api_key
from stores.text import one_line

_PATIENCE_OF_DOCTOR = 60


class AcpAgent(Agent):
    stream = "acp"
    how_to_install = "Install it and make it executable, or correct its 'acp' in agents.json."
    last_words = ({"type": "end"},)
    can_continue = True
    can_travel = False

    @property
    def program_name(self) -> str:
        return self.settings.argv[0]

    def prepare(self, request: AgentRequest, files: SessionFiles) -> Launch:
        launch = super().prepare(request, files)
        order = Order(
            directory=request.directory,
            rights=self._rights(request),
            model=launch.model,
            effort=launch.effort,
            servers=tuple((offer.name, offer.server) for offer in request.toolkit.offers()),
            conversation=request.conversation,
            keep=request.keep,
            takes_messages=request.takes_messages,
            max_usd=request.max_usd,
            heartbeat=launch.idle_timeout / 4,
        )
        return replace(launch, argv=order.command(launch.argv))

    def can_forget(self, files: SessionFiles) -> bool:
        session = session_of(files)
        return session is not None and session.can_delete

    def forget(self, conversation: str) -> None:
        self._ask(self._program(), job="forget", conversation=conversation)

    def _invocation(self, job: Job) -> Invocation:
        return Invocation(
            arguments=self.settings.argv[1:],
            before_prompt=repository_instructions(job.request.directory),
            after_prompt=schemas.in_words(job.request.answer_schema),
        )

    def _rights(self, request: AgentRequest) -> Rights:
        return Rights(
            edits=not request.read_only,
            commands=not request.read_only or request.sandbox is not None,
            network=self.settings.network,
            folders=(request.directory, request.temp) if self.settings.sandbox else None,
        )

    def _examine(self, program: str) -> list[Check]:
        check = ProviderCheck(self.name, self.settings)
        reply = self._ask(program, job="examine")
        lines = [Line.parse(line.encode()) for line in reply.output.split("\n") if line]
        if session := next((line.session for line in lines if line.session), None):
            found = self._findings(check, program, session)
        else:
            found = [self._fault(check, program, lines[-1] if lines else Line(), reply)]
        return [*found, *check.keys(filter(is_api_key, self.settings.pass_env)), check.no_sandbox()]

    def _findings(self, check: ProviderCheck, program: str, session: Opened) -> list[Check]:
        resumes = "and can resume one" if session.can_resume else "but cannot resume one"
        found = [
            check.found("", f"{session.agent} at {program}" if session.agent else program),
            check.found("login", f"it opens a session, {resumes}"),
        ]
        if unknown := sorted(set(self.settings.models.values()) - set(session.models)):
            offered = one_line(", ".join(session.models), 400) or "no choice of model"
            fix = f"Correct {check.setting('models')}. It offers {offered}."
            found.append(
                check.found("models", f"not offered: {', '.join(unknown)}", "warning", fix)
            )
        return found

    def _fault(self, check: ProviderCheck, program: str, end: Line, reply: ProgramOutput) -> Check:
        if end.failure is FailureKind.AUTH:
            fix = f"Log in with its own command, or list a key in {check.setting('pass_env')}."
            return check.found("login", "not logged in", "problem", fix)
        # With nothing on stderr, the complaint is the client's own last line.
        explained = end.failure or Line.parse(reply.complaint.encode()).type == "end"
        said = one_line(end.text if explained else reply.complaint, 300)
        fix = f"Check that {check.setting('acp')} starts it as an ACP agent."
        return check.found("", f"{program} opens no session: {said}", "problem", fix)

    def _ask(self, program: str, **order: object) -> ProgramOutput:
        """Outside any run, in an empty folder, and with no right to anything."""
        with tempfile.TemporaryDirectory(prefix="foundry-") as folder:
            given = Order(directory=Path(folder), patience=_PATIENCE_OF_DOCTOR).but(**order)
            command = given.command((program, *self.settings.argv[1:]))
            return ProviderCheck(self.name, self.settings).ask(*command, timeout=2 * given.patience)
