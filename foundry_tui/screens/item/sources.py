"""Reading each page of the item view."""

import itertools
import tempfile
import time
from enum import StrEnum
from pathlib import Path

from engine.control import Store, feed, queue
from engine.control.changed_files import changed_files
from engine.control.queue import Detail
from foundry_tui.reading.diffs import diff_chapters
from foundry_tui.reading.passages import Chapter, page
from foundry_tui.screens.item import pages
from foundry_tui.screens.work.summary import summary
from stores.errors import FoundryError
from stores.runs import GateResult

_LIVE_DIFF_SECONDS = 3


class Page(StrEnum):
    SUMMARY = "Summary"
    TRANSCRIPT = "Transcript"
    DIFF = "Diff"
    GATES = "Gates"
    REVIEW = "Review"
    EVENTS = "Events"


class Sources:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder = tempfile.TemporaryDirectory(prefix="foundry-")
        # The diff on view must not be written over, so two files take turns.
        self._files = itertools.cycle(Path(self._folder.name, name) for name in "ab")
        self._diff: list[Chapter] = []
        self._diff_edition: object = None

    def close(self) -> None:
        self._folder.cleanup()

    async def read(self, wanted: Page, detail: Detail) -> list[Chapter]:
        item = detail.item
        match wanted:
            case Page.SUMMARY:
                return page(*summary(detail))
            case Page.TRANSCRIPT:
                return pages.transcripts(detail)
            case Page.DIFF:
                return await self._read_diff(detail)
            case Page.GATES:
                return pages.gates(await self._gate_results(detail))
            case Page.REVIEW:
                reviewed = await feed.result_of(self._store, item.root_event_id, "task_reviewed")
                return pages.review(detail, reviewed)
            case Page.EVENTS:
                return pages.events(await queue.events_of(self._store, item.id))

    async def _read_diff(self, detail: Detail) -> list[Chapter]:
        item, commit = detail.item, detail.run and detail.run.commit
        changing = item.state.is_live and not commit
        edition = (item.state, commit, changing and time.monotonic() // _LIVE_DIFF_SECONDS)
        if edition != self._diff_edition:
            self._diff_edition, target = edition, next(self._files)
            try:
                files = await changed_files(self._store, item.id, target)
                self._diff = diff_chapters(target, files) or pages.nothing(
                    "It has changed nothing."
                )
            except (FoundryError, OSError) as error:
                self._diff = pages.nothing(f"Its change cannot be read: {error}")
        return self._diff

    async def _gate_results(self, detail: Detail) -> list[GateResult]:
        """Those of a validation are only in its events."""
        if detail.run and detail.run.gates:
            return list(detail.run.gates)
        ran = await feed.result_of(self._store, detail.item.root_event_id, "preflight_completed")
        return [*map(GateResult.model_validate, ran.payload.get("results", ()) if ran else ())]
