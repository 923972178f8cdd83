"""A dialog that sends what was entered, and loses none of it until that has succeeded."""

from collections.abc import Awaitable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from foundry_tui.app_state import Draft
from foundry_tui.keys import Keys
from foundry_tui.screens.dialogs.dialog import Dialog
from foundry_tui.styles import BAD, MUTED, short_ids, styled, stylesheet
from foundry_tui.typeahead import Readiness
from stores.errors import FoundryError


class SendingDialog(Readiness, Dialog[bool]):
    """Closes with True once sent. A refusal shows inside it, and it stays open."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [Binding("enter", "send", "Send", priority=True)]

    def __init__(self, title: str, draft: Draft) -> None:
        super().__init__(title)
        self.draft = draft
        self._status = Static(id="status")
        self._status.display = False
        self.then: SendingDialog | None = None
        """Takes its place once it is sent."""
        self.ready.set()

    def fields(self) -> ComposeResult:
        raise NotImplementedError

    def entered(self) -> Draft:
        raise NotImplementedError

    def send(self) -> Awaitable[str | None]:
        """Resolves to what to tell the owner, or raises the FoundryError to show."""
        raise NotImplementedError

    def body(self) -> ComposeResult:
        yield from self.fields()
        yield self._status

    def action_back(self) -> None:
        self.draft.update(self.entered())
        self.dismiss()

    def action_send(self) -> None:
        if self.ready.is_set():
            self.ready.clear()
            self._say("Sending…", MUTED)
            self.app.run_worker(self._send())  # Closing the dialog must not cut it short.

    async def _send(self) -> None:
        app = self.app
        try:
            said = await self.send()
        except (FoundryError, OSError) as error:
            if self in app.screen_stack:
                self._say(f"✗ {short_ids(str(error))}", BAD)
            else:
                app.notify(str(error), severity="error")
        else:
            self.draft.clear()
            if self.is_active:
                self.dismiss(True)
                if self.then:
                    await app.push_screen(self.then)
            if said:
                app.notify(said)
        finally:
            self.ready.set()

    def _say(self, text: str, style: str) -> None:
        self._status.update(styled((text, style)))
        self._status.display = True
        self.refresh_bindings()
