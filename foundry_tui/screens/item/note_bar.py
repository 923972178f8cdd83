"""Writing to an agent below the page, which shrinks to make room and can still be scrolled."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets import Label, Static

from foundry_tui.app_state import Draft
from foundry_tui.keys import Keys, Obstacles, key
from foundry_tui.screens.dialogs.form import Field
from foundry_tui.styles import BAD, MUTED, flat, short_ids, styled, stylesheet
from foundry_tui.text import clean
from foundry_tui.widgets.choice import Choice
from foundry_tui.widgets.composer import Composer
from stores.errors import FoundryError


@dataclass(frozen=True)
class Note:
    title: str
    hint: str
    draft: Draft
    submit: Callable[[Draft], Awaitable[str | None]]
    """Is given the `note` and any choice. Resolves to what to tell the owner."""
    text: str = ""
    choice: Field | None = None


class NoteBar(Obstacles, Vertical):
    """What was entered is lost only once it has been submitted."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        Binding("enter", "send", "Done", priority=True),
        Binding("pageup", "screen.leaf(-1)", "Scroll", True, "pgup pgdn", True),
        Binding("pagedown", "screen.leaf(1)", show=False, priority=True),
        key("tab,shift+tab", "other_field", "Next field"),
        key("escape", "back", "Close", "Keeps the draft"),
    ]

    def __init__(self, closed: Callable[[], object]) -> None:
        """`closed` is no message, since a key that is typed ahead would overtake one."""
        super().__init__()
        self._when_closed = closed
        self.display = False
        self._composer = Composer()
        self._choice = Choice({"": ""}, "")
        self._label = Label()
        self._choosing = Horizontal(self._label, self._choice)
        self._refusal = Static(id="refusal")
        self._note: Note | None = None

    def compose(self) -> ComposeResult:
        yield self._composer
        yield self._choosing
        yield self._refusal

    def open(self, note: Note) -> None:
        self._note, self.display, self.border_title = note, True, styled(flat(note.title))
        self._composer.text = clean(note.draft.get("note", note.text))
        self._composer.placeholder = note.hint
        self._composer.move_cursor(self._composer.document.end)
        self._refusal.display = False
        self._choosing.display = note.choice is not None
        if (field := note.choice) and field.choices:
            self._label.update(styled((field.label, MUTED)))
            self._choice.offer(field.choices, note.draft.get(field.name, field.value))
        self.screen.set_focus(self._composer)

    def put_away(self) -> None:
        if self._note:
            self._note.draft.update(self._entered(self._note))
        self._note, self.display = None, False

    def obstacle(self, action: str) -> str | None:
        alone = action == "other_field" and not self._choosing.display
        return "It has only one field." if alone else None

    def on_key(self, event: events.Key) -> None:
        """A letter that picks an agent must not go on to quit."""
        if event.is_printable and event.key != "space":
            event.stop()

    def action_other_field(self) -> None:
        other: Widget = self._composer if self._choice.has_focus else self._choice
        if self._choosing.display:
            self.screen.set_focus(other)

    def action_back(self) -> None:
        self.put_away()
        self._when_closed()

    async def action_send(self) -> None:
        """Not in a worker, since the next key may be the one that sends what this one keeps."""
        if not (note := self._note):
            return
        try:
            said = await note.submit(self._entered(note))
        except (FoundryError, OSError) as error:
            self._refusal.update(styled((f"✗ {short_ids(str(error))}", BAD)))
            self._refusal.display = True
            return
        self.action_back()
        note.draft.clear()
        if said:
            self.notify(said)

    def _entered(self, note: Note) -> Draft:
        chosen = {note.choice.name: self._choice.value} if note.choice else {}
        return {"note": self._composer.value} | chosen
