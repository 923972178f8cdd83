"""A project being set up: what has been found so far, and any question."""

import asyncio
from contextlib import aclosing
from typing import ClassVar

from textual.app import ComposeResult
from textual.widgets import Static

from engine.control.activity import feed
from engine.control.host.engines import engine_status
from engine.control.projects import setup
from engine.control.projects.gates import GateProposalCompleted
from engine.control.projects.setup import Check, Offer, Plan, Report
from foundry_tui.app_state import AppState
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import GAP, Paragraph, page, quote, say
from foundry_tui.screens.dialogs.dialog import Dialog
from foundry_tui.styles import (
    ASKS,
    BAD,
    BOLD,
    CHECK_MARKS,
    GOOD,
    MUTED,
    column,
    flat,
    styled,
    stylesheet,
    tick,
)
from foundry_tui.widgets.pager import Pager
from stores.errors import FoundryError
from stores.text import keep_end
from stores.work.items import WorkItem

_SUBJECT_WIDTH = 15
_AGAIN = "press u on the project"


class SetupDialog(Dialog[None]):
    """Closing it stops the setup and not a trial of gates, which the next setup takes up."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("y", "answer(True)", "Yes"),
        key("n", "answer(False)", "No"),
        key("enter", "go_on", "Go on", show=False),
    ]

    def __init__(self, app_state: AppState, plan: Plan) -> None:
        super().__init__(f"Set up {plan.project.name}")
        self._app_state, self._plan = app_state, plan
        self.checkout = plan.project.path
        self._said: list[Paragraph] = []
        self._pager, self._status = Pager(), Static(id="status")
        self._asked: tuple[Offer, asyncio.Future[bool]] | None = None
        self._ended = False

    def body(self) -> ComposeResult:
        yield self._pager
        yield self._status

    def on_mount(self) -> None:
        self._show_status("… Checking git and the agent", MUTED)
        self.run_worker(self._run())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "answer" or self._asked is not None

    def action_answer(self, yes: bool) -> None:
        if self._asked and not self._asked[1].done():
            self._asked[1].set_result(yes)

    def action_go_on(self) -> None:
        if self._asked:
            self.action_answer(self._asked[0].recommended)
        elif self._ended:
            self.dismiss()

    def action_back(self) -> None:
        if not self._ended:
            self.notify(f"The setup is unfinished. To go on with it, {_AGAIN}.")
        self.dismiss()

    @property
    def has_engine(self) -> bool:
        state = self._app_state
        return state.engine.mode is not EngineMode.OFFLINE or bool(engine_status(state.store))

    def tell(self, check: Check) -> None:
        lead = styled(CHECK_MARKS[check.status], " ", column(check.subject, _SUBJECT_WIDTH))
        self._add(say(check.detail, lead=lead))
        if check.fix:
            self._add(say((check.fix, MUTED), lead=" " * (_SUBJECT_WIDTH + 2)))

    def show_gates(self, trial: GateProposalCompleted) -> None:
        self._add(say((f"Gates named by {trial.proposed_by}:", MUTED), lead="  "))
        for result in trial.results:
            lead = styled("  ", tick(result.passed), " ", column(result.name, _SUBJECT_WIDTH - 2))
            self._add(say(result.command, lead=lead))
            if not result.passed:
                self._add(quote(keep_end(result.output, 400), MUTED, lead="      "))

    async def agrees(self, offer: Offer) -> bool:
        if offer.implied:
            return True
        answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._asked = offer, answer
        self._show_status(f"? {offer.question}", f"bold {ASKS}")
        try:
            return await answer
        finally:
            self._asked = None
            if answer.done() and not answer.cancelled():
                self._show_status("…", MUTED)

    async def wait_for(self, item: WorkItem, where: str) -> None:
        if not self.has_engine:
            return
        following = feed.follow(self._app_state.store, item.root_event_id, start_engine=False)
        async with aclosing(following) as reports:
            async for progress in reports:
                doing = flat(progress.activity)
                self._show_status(f"… Trying gates {where}: {doing}", MUTED)

    async def _run(self) -> None:
        try:
            self._conclude(await setup.set_up(self._app_state.store, self._plan, self))
        except (FoundryError, OSError) as error:
            self._show_status(f"✗ {error}", BAD)
        self._ended = True

    def _conclude(self, report: Report) -> None:
        self._add(GAP, say(("With nobody watching", BOLD)), *map(say, report.unattended))
        if faults := [check for check in report.checks if check.status == "problem"]:
            self._add(GAP, say(("To mend", BOLD)))  # They may have scrolled away.
            for check in faults:
                self.tell(check)
        name = report.project.name
        if report.ready:
            self._show_status(f"✓ {name} is ready. Close this, then press n for a task.", GOOD)
        else:
            self._show_status(f"✗ {name} is not ready. Mend that, then {_AGAIN}.", BAD)

    def _add(self, *paragraphs: Paragraph) -> None:
        self._said += paragraphs
        self._pager.show(page(*self._said))
        self._pager.action_jump(to_end=True)

    def _show_status(self, text: str, style: str) -> None:
        self._status.update(styled((text, style)))
        self.refresh_bindings()
        self.call_after_refresh(self._pager.action_jump, to_end=True)  # It may have less room.
