"""Backing the home up, and restoring it."""

from pathlib import Path
from typing import ClassVar

from textual.app import App
from textual.binding import Binding

from engine.control import Store
from engine.control.recovery.backup import back_up
from engine.control.recovery.restore import restore
from foundry_tui import recovery_wording, themes
from foundry_tui.app_state import Draft
from foundry_tui.keys import Keys
from foundry_tui.reading.passages import GAP, say
from foundry_tui.screens.dialogs.form import Field, Form
from foundry_tui.screens.dialogs.report import ReportDialog
from foundry_tui.styles import BAD, styled
from stores import times
from stores.errors import DatabaseLost, InvalidInput

_SOURCES = {
    "own": "the engine's own copies",
    "file": "the file below",
    "afresh": "nothing: give up history and spend",
}
_LOOK_SECONDS = 1


def backup_form(store: Store) -> Form:
    async def submit(entered: Draft) -> str:
        return recovery_wording.backed_up(await back_up(store, _file_in(entered)))

    usual = f"~/foundry-backup-{times.today()}.tar.gz"
    intro = styled("The database, settings and evidence, in one private file. Work carries on.")
    return Form("Back up", [Field("file", "File", usual)], submit, intro=intro)


class Recovery(App[None], inherit_bindings=False):
    """In the control centre's place, since every screen of that needs the database."""

    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[Keys] = [Binding("ctrl+c,ctrl+q", "quit", show=False, priority=True)]

    def __init__(self, store: Store, lost: DatabaseLost | None) -> None:
        """With nothing lost, it offers to fill an empty home."""
        super().__init__(ansi_color=themes.uses_ansi())
        self.told_to_leave = False
        self._store = store
        self._lost = lost
        self._said: list[str] = []
        self._form = self._restore_form()
        themes.apply(self, store.home)

    async def on_mount(self) -> None:
        await self.push_screen(self._form, self._report)
        if self._lost:
            self.set_interval(_LOOK_SECONDS, self._leave_if_restored_elsewhere)

    def leave(self) -> None:
        self.told_to_leave = True
        self.exit()

    def _restore_form(self) -> Form:
        if self._lost is None:
            intro = styled("This home is empty. A backup brings its work and its settings.")
            return Form("Restore", [Field("file", "Backup")], self._restore, intro=intro)
        intro = styled(
            (f"✗ {self._store.home.database} {self._lost.cause}.", BAD),
            "\nNo work starts until it is restored, here or with `foundry restore`."
            " Agents that were running carry on, and nothing is deleted.",
        )
        fields = [
            Field("source", "From", choices=_SOURCES),
            Field("file", "File", hint="a backup, or a copy of the database"),
        ]
        return Form("Restore the database", fields, self._restore, intro=intro)

    async def _restore(self, entered: Draft) -> None:
        source = entered.get("source", "file")
        names_a_file = source == "file" or (source == "own" and entered["file"].strip())
        file = _file_in(entered) if names_a_file else None
        done = await restore(self._store, file, afresh=source == "afresh")
        self._said = recovery_wording.restored(done)

    def _report(self, restored: bool | None) -> None:
        if restored:
            report = ReportDialog(
                "Restored", [it for line in self._said for it in (say(line), GAP)]
            )
            self.push_screen(report, lambda _: self.exit())
        else:
            self.exit()

    async def _leave_if_restored_elsewhere(self) -> None:
        is_idle = self.screen is self._form and self._form.ready.is_set()
        if is_idle and not await self._store.db.loss():
            self.exit()


def _file_in(entered: Draft) -> Path:
    if not (name := entered["file"].strip()):
        raise InvalidInput("Name a file.")
    return Path(name)
