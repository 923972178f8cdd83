"""Reviewing in the diff: reading it from the store, commenting on it and ticking it off."""

import asyncio
import itertools
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.content import Content

from engine.control.work import comments, hand_rules, reading
from engine.control.work.findings import QuotedFinding, findings_on
from engine.control.work.queue import Detail
from engine.control.work.reading import Since
from foundry_tui.app_state import Draft
from foundry_tui.keys import Keys, key
from foundry_tui.reading.diffs import Change, tally
from foundry_tui.reading.hunks import Hunks
from foundry_tui.reading.remarks import worth_showing
from foundry_tui.screens.item.diff_view import DiffView
from foundry_tui.screens.item.note_bar import Note, NoteBar
from foundry_tui.screens.work.controlling import ControllingScreen
from foundry_tui.styles import ASKS, CAUTION, KEY, MUTED, dotted, styled
from stores.errors import FoundryError, Refused
from stores.text import counted, one_line
from stores.work.comments import Comment, Quote
from stores.work.items import State

_LIVE_DIFF_SECONDS = 3
_SLOW_TO_INDEX = 5000
_SINCE = {Since.LAST_LOOK: "Since you last looked", Since.LAST_ATTEMPT: "Since the attempt before"}


class DiffPage(DiffView):
    BINDINGS: ClassVar[Keys] = [
        key("c", "comment", "Comment", "On the line or the range. On a comment, rewords it"),
        key("S", "send", "Send", "Sends all pending comments to the agent"),
        key("space", "tick", "Read", "Ticks the file off until it changes, or unticks it"),
        key("D", "compare", "What's new", "Since you last looked, or since the attempt before"),
        key("X,delete", "uncomment", "Remove comment"),
        key("e", "editor", "Editor", "Opens $EDITOR at this line. What you save joins the work"),
        key("z", "whole", "Whole files", "Or only the lines around each change", show=False),
    ]

    def __init__(self, screen: ControllingScreen, note_bar: NoteBar) -> None:
        super().__init__()
        self._screen, self._note_bar = screen, note_bar
        self._store, self._drafts = screen.store, screen.app_state.drafts
        self._folder = tempfile.TemporaryDirectory(prefix="foundry-")
        # The diff on view must not be written over, so two files take turns.
        self._paths = itertools.cycle(Path(self._folder.name, name) for name in "ab")
        self._detail: Detail | None = None
        self._attempt: int | None = None
        self._since: Since | None = None
        self._whole_files = self._has_news = self._is_closed = False
        self._edition: object = None
        self._loaded = Change()

    @property
    def _pending_here(self) -> Comment | None:
        mine = (it for it in reversed(self.remarks) if isinstance(it, Comment) and it.is_pending)
        return next(mine, None)

    def on_mount(self) -> None:
        self.app.app_resume_signal.subscribe(self, self._forget_edition, immediate=True)

    def on_unmount(self) -> None:
        self._is_closed = True
        self._folder.cleanup()

    async def load(self, detail: Detail, attempt: int | None) -> None:
        try:
            await self._load(detail, attempt)
        except FileNotFoundError:
            if not self._is_closed:  # Closing takes the diff away from a load that is under way.
                raise

    async def _load(self, detail: Detail, attempt: int | None) -> None:
        item, commit = detail.item, detail.run and detail.run.commit
        if self._detail and (self._detail.item.id, self._attempt) != (item.id, attempt):
            self._since, self._has_news = None, False
        self._detail, self._attempt = detail, attempt
        changing = item.state.is_live and not commit and attempt is None
        moment = changing and time.monotonic() // _LIVE_DIFF_SECONDS
        work = (item.id, attempt, item.state, commit, moment, detail.run and detail.run.review)
        read = await reading.read_files(self._store, item.id)
        if (edition := (work, item.outcome, self._since, self._whole_files)) != self._edition:
            self._edition, self._loaded = edition, await self._read(detail)
        remarks = [*self._loaded.remarks, *worth_showing(detail.comments)]
        self.present(replace(self._loaded, remarks=remarks, read=read))

    def status(self) -> Content:
        """What matters most comes first, since a narrow terminal cuts the rest."""
        files = [hunks.file for hunks in self.change.files]
        read = sum(file.as_read in self.change.read for file in files)
        findings = sum(isinstance(remark, QuotedFinding) for remark in self.change.remarks)
        pending = len(self._detail.pending_comments) if self._detail else 0
        news = styled(("Changed since you looked: ", CAUTION), ("D", KEY)) if self._has_news else ""
        return dotted(
            (_SINCE[self._since], f"bold {CAUTION}") if self._since else news,
            (f"{counted(pending, 'comment')} to send" * bool(pending), ASKS),
            (counted(findings, "finding") * bool(findings), CAUTION),
            (f"{read} of {counted(len(files), 'file')} read" * bool(files), MUTED),
            tally(files),
        )

    def obstacle(self, action: str) -> str | None:
        detail = self._detail
        if action == "send":
            return None if detail and detail.pending_comments else "No comment is waiting."
        if action == "uncomment":
            return None if self._pending_here else "There is no pending comment here."
        if action == "comment" and not self._pending_here:
            on_a_line = self.range_start or (self.line and self.line.sign != "@")
            return comments.refusal(detail.row) if detail and on_a_line else "Move to a line first."
        if action in ("tick", "whole", "editor") and not self.file:
            return "Move to a file first."
        if action == "editor" and detail and self.file:
            if self._attempt:
                return "This is an earlier attempt. `.` leads to the one that can be changed."
            gone = "The change deletes this file." if "deleted" in self.file.remarks else None
            return hand_rules.refusal(detail.row, editing=True) or gone
        if action == "compare" and not (self._has_news or self._since):
            others = detail and (reading.tries(detail)[1:] or detail.item.outcome.edited_by_hand)
            return None if others else "There is no other version of it."
        return super().obstacle(action)

    def action_comment(self) -> None:
        if self.refuses("comment") or not self._detail:
            return
        store, item_id = self._store, self._detail.item.id

        async def add(quote: Quote, entered: Draft) -> None:
            await comments.add(store, item_id, quote, entered["note"])
            self.range_start = None

        async def reword(comment: Comment, entered: Draft) -> None:
            await comments.reword(store, item_id, comment.number, entered["note"])

        if (comment := self._pending_here) and not self.range_start:
            draft = self._drafts[f"comment {item_id} {comment.written_at}"]
            title = f"Your comment on {comment.quote.where}"
            note = Note(title, "", draft, partial(reword, comment), comment.text)
        elif quote := self.quote():
            draft = self._drafts[f"comment {item_id} {quote.where}"]
            note = Note(
                f"Comment on {quote.where}", "Kept until you send it", draft, partial(add, quote)
            )
        else:
            return
        self._note_bar.open(note)

    async def action_uncomment(self) -> None:
        if not self.refuses("uncomment") and (comment := self._pending_here):
            remove = partial(comments.remove, self._store, comment.item_id, comment.number)
            await self._screen.confirm("Remove this comment?", one_line(comment.text), remove)

    def action_send(self) -> None:
        async def send(detail: Detail) -> str:
            await comments.send(self._store, detail.item.id)
            sent = f"Sent {counted(len(detail.pending_comments), 'comment')}"
            has_landed = detail.row.lead.state is State.LANDED
            return f"{sent} as a follow-up task." if has_landed else f"{sent} to the agent."

        if not self.refuses("send") and self._detail:
            self._screen.attempt(send(self._detail))

    async def action_tick(self) -> None:
        if self.refuses("tick") or not (self._detail and (file := self.file)):
            return
        read = file.as_read not in self.change.read
        try:
            await reading.tick(self._store, self._detail.item.id, file, read=read)
        except FoundryError as error:
            self.notify(str(error), severity="warning")
            return
        files, here = self.change.files, int(self.chapter or 0)
        others = (*range(here + 1, len(files)), *range(here))
        unread = [it for it in others if files[it].file.as_read not in self.change.read]
        if read and unread:
            self.open_chapter(str(unread[0]))
        self._screen.reload_before_the_next_key()

    def action_compare(self) -> None:
        if not self.refuses("compare"):
            self._since = _after(self._since)
            self._screen.reload_before_the_next_key()

    def action_whole(self) -> None:
        if not self.refuses("whole"):
            self._whole_files = not self._whole_files
            self._screen.reload_before_the_next_key()

    def action_editor(self) -> None:
        if not self.refuses("editor") and (file := self.file):
            self._screen.open_editor(file.path, max(1, self.line.new) if self.line else None)

    def _forget_edition(self, _: object) -> None:
        """The owner is back from an editor or a shell."""
        self._edition = None

    async def _read(self, detail: Detail) -> Change:
        try:
            diff = await self._write(detail, next(self._paths))
            findings = await findings_on(self._store, detail.item.id, self._attempt, diff)
        except (FoundryError, OSError) as error:
            return Change(otherwise=f"Its change cannot be read: {error}")
        self._has_news = not self._since and (self._has_news or diff.has_news)
        await reading.note_look(self._store, detail.item.id, diff.version)
        files = [Hunks(diff.path, file) for file in diff.files]
        await asyncio.to_thread(lambda: [len(it) for it in files if it.file.lines > _SLOW_TO_INDEX])
        otherwise = "Nothing has changed." if self._since else "It has changed nothing."
        if detail.item.state.is_live and detail.item.resumes and diff.work is None:
            otherwise = "It has not started. `,` shows the work that it takes up."
        commit = diff.work.tip if diff.work and not self._since else None
        return Change(files, findings, commit=commit, otherwise=otherwise)

    async def _write(self, detail: Detail, path: Path) -> reading.Diff:
        """A comparison that cannot be made gives way to the next, and at last to the whole."""
        while True:
            since, whole = self._since, self._whole_files
            try:
                return await reading.write(
                    self._store, detail, path, self._attempt, since=since, whole_files=whole
                )
            except Refused as error:
                if since is None:
                    raise
                self._since = _after(since)
                if self._since is None:
                    self.notify(str(error), severity="warning")


def _after(since: Since | None) -> Since | None:
    order = [None, *Since, None]
    return order[order.index(since) + 1]
