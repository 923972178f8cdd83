"""Sentinels and triggers: when each fires next, how it last went, and what will fire them."""

import json
from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from engine.control.upkeep import schedule, sentinels, triggers
from engine.control.upkeep.schedule import FiringEntry, Scheduled
from engine.control.upkeep.triggers import Standing
from foundry_tui.app_state import AppState
from foundry_tui.keys import Keys, key
from foundry_tui.reading.passages import GAP, Paragraph, page, say
from foundry_tui.schedule_wording import causes, description, tally, verdict, when
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.schedule.triggers import facts_of, status_of, switching_on
from foundry_tui.screens.work.summary import field
from foundry_tui.styles import (
    BAD,
    BOLD,
    CAUTION,
    GOOD,
    LIVE,
    MUTED,
    column,
    dotted,
    flat,
    spread,
    styled,
    stylesheet,
)
from foundry_tui.widgets.pager import Pager
from foundry_tui.widgets.row_list import RowList
from stores.errors import FoundryError
from stores.events import Throttle
from stores.hosting.engine_info import Role

_STYLES = {"running": LIVE, "succeeded": GOOD, "failed": BAD}
_NAME, _CRON, _NEXT = 24, 16, 18
_NARROW, _WIDE = 70, 100
_REMEDY = " `foundry service install` keeps an engine running."
_FRAME = 2
_HOW_TO_ADD = "A sentinel emits an event on a schedule. `foundry sentinel add` makes one."


def sentinel_line(it: Scheduled, width: int) -> Content:
    """A narrow row has room for only the mark of the last firing, or of a skip since."""
    style = "" if it.sentinel.enabled else MUTED
    following = f"next {when(it.next_fire_at)}" if it.next_fire_at else "off"
    if width < _NARROW:
        mark = _verdict(it.recent[0])[:1] if it.recent else styled(" ")
        return spread(
            styled(mark, " ", column(it.sentinel.name, width, style).rstrip()),
            styled((following, style)),
            width,
        )
    skipped = (f"! {tally(it.skipped)} skipped" if it.skipped else "", CAUTION)
    return styled(
        column(it.sentinel.name, _NAME - 2, style),
        "  ",
        column(it.sentinel.schedule.cron, _CRON, MUTED) + " " if width >= _WIDE else "",
        column(following, _NEXT, style),
        dotted(_last(it.last), skipped) or ("never fired", MUTED),
    )


def trigger_line(it: Standing, width: int) -> Content:
    style = MUTED if not it.enabled else CAUTION if it.changed else ""
    if width < _NARROW:
        mark = _verdict(it.recent[0])[:1] if it.recent else styled(" ")
        name = styled(mark, " ", column(it.name, width, style).rstrip())
        return spread(name, styled((status_of(it), style)), width)
    return styled(
        column(it.name, _NAME - 2, style),
        "  ",
        column(causes(it), _CRON, MUTED) + " " if width >= _WIDE else "",
        column(status_of(it), _NEXT, style),
        _last(it.last) or ("never fired", MUTED),
    )


def _line(it: Scheduled | Standing, width: int) -> Content:
    return trigger_line(it, width) if isinstance(it, Standing) else sentinel_line(it, width)


def _name(it: Scheduled | Standing) -> str:
    return it.name if isinstance(it, Standing) else it.sentinel.name


def _key(it: Scheduled | Standing) -> str:
    return f"trigger {it.name}" if isinstance(it, Standing) else it.sentinel.name


def _last(entry: FiringEntry | None) -> Content:
    return styled((f"last {when(entry.firing.at)} ", MUTED), _verdict(entry)) if entry else styled()


def describe(it: Scheduled) -> list[Paragraph]:
    emit, due = it.sentinel.emit, it.next_fire_at
    dry_run = "dry run" if emit.throttle is Throttle.DRY_RUN else ""
    facts = [
        field("Schedule", it.sentinel.schedule.cron),
        field(
            "Next", f"{due.astimezone():%A %d %B, %H:%M %Z}" if due else "never, while it is off"
        ),
        field("Emits", dotted(emit.event_type, emit.project, dry_run)),
    ]
    if emit.payload:
        facts.append(field("Payload", json.dumps(emit.payload, ensure_ascii=False)))
    return [*facts, *_history(it.recent)]


def _history(recent: Sequence[FiringEntry]) -> list[Paragraph]:
    history = [
        say(
            _verdict(entry), "  ", description(entry), lead=column(when(entry.firing.at), 13, MUTED)
        )
        for entry in recent
    ]
    return [GAP, say(("Recent firings", BOLD)), *(history or [say(("None yet", MUTED))])]


def engine_line(role: Role | None, here: bool) -> Content:
    if role is Role.LASTING:
        return styled(("✓ ", GOOD), "A headless engine fires these, and carries on after you quit.")
    if here:
        warning = "Nothing will fire after you quit."
    elif role:
        warning = "Nothing will fire after the other Foundry screen quits."
    else:
        warning = "Nothing is firing, now or after you quit."
    return styled((f"! {warning}", f"bold {CAUTION}"), (_REMEDY, MUTED))


def _verdict(entry: FiringEntry) -> Content:
    return styled(
        (verdict(entry), _STYLES.get(entry.result.outcome, "") if entry.result else CAUTION)
    )


class ScheduleScreen(LiveScreen):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[Keys] = [
        key("space", "toggle_sentinel", "On/off", "Lets it fire, or keeps it from firing"),
        key("r", "run", "Run now", "Fires it once, whatever its schedule"),
        key("u", "take_up", "Take up edit", "Has a trigger run its file as it is now"),
        key("enter", "pane(1)", "Look closer", show=False),
        key("escape", "back", "Back", show=False),
    ]

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self.sentinels = RowList[Scheduled | Standing](
            "Sentinels", _key, _line, empty="None", id="sentinels"
        )
        self.keeper = Static(id="keeper")
        self.detail = Pager()
        self._fault: str | None = None

    def body(self) -> ComposeResult:
        yield from (self.keeper, self.sentinels, self.detail)

    def panes(self) -> Sequence[Widget]:
        return [self.sentinels, self.detail]

    async def load(self) -> None:
        timed: list[Scheduled] = []
        triggered: list[Standing] = []
        try:
            triggered, self._fault = await triggers.listing(self.store), None
            timed = await schedule.list_sentinels(self.store)
        except FoundryError as error:
            self._fault = str(error)
        found: list[Scheduled | Standing] = [*timed, *triggered]
        self.keeper.display = any(it.sentinel.enabled for it in timed) or any(
            on.schedule or on.forge for it in triggered if it.enabled for on in it.on
        )
        self.keeper.update(
            engine_line(schedule.firing_engine(self.store), self.app_state.engine.running_here)
        )
        title = "Sentinels and triggers" if triggered else "Sentinels"
        self.sentinels.retitle(title, (f" {len(found)}" if found else "", MUTED))
        self.sentinels.styles.height = len(found) + _FRAME
        self.sentinels.show(found)
        self._describe()

    def obstacle(self, action: str) -> str | None:
        it = self.sentinels.selected
        if action in ("toggle_sentinel", "run") and it is None:
            return self._fault or "There is no sentinel."
        if action == "run" and isinstance(it, Standing):
            return "A trigger needs its event. W runs any workflow by hand."
        if action == "take_up" and not (isinstance(it, Standing) and it.enabled and it.changed):
            return "This is for a trigger whose file has changed."
        return None

    async def action_toggle_sentinel(self) -> None:
        async def switch(name: str) -> str:
            due = (await sentinels.toggle(self.store, name)).next_fire_at
            return f"{name} fires next at {when(due)}." if due else f"{name} is off."

        async def switch_off(name: str) -> str:
            return f"{(await triggers.disable(self.store, name)).name} is off."

        if self.refuses("toggle_sentinel") or (it := self.sentinels.selected) is None:
            return
        if isinstance(it, Scheduled):
            self.attempt(switch(it.sentinel.name))
        elif it.enabled:
            self.attempt(switch_off(it.name))
        else:
            await self._offer(it)

    async def action_take_up(self) -> None:
        if not self.refuses("take_up") and isinstance(it := self.sentinels.selected, Standing):
            await self._offer(it)

    async def _offer(self, trigger: Standing) -> None:
        try:
            await self.open_form(await switching_on(self.app_state, trigger))
        except FoundryError as error:
            self.app.notify(str(error), severity="warning")

    async def action_run(self) -> None:
        async def fire(name: str) -> str:
            await sentinels.run_now(self.store, name)
            return f"Fired {name}."

        if not self.refuses("run") and isinstance(it := self.sentinels.selected, Scheduled):
            name, emit = it.sentinel.name, it.sentinel.emit
            consequence = f"It emits {emit.event_type}, which may run agents and spend money."
            await self.confirm(f"Run {flat(name)} now?", consequence, lambda: fire(name))

    def action_back(self) -> None:
        self.enter(self.sentinels)

    @on(RowList.Moved)
    def _describe(self) -> None:
        if (it := self.sentinels.selected) is None:
            self.detail.retitle("")
            self.detail.show(page(say((self._fault, BAD) if self._fault else _HOW_TO_ADD)))
            return
        said = [*facts_of(it), *_history(it.recent)] if isinstance(it, Standing) else describe(it)
        fault = [say((self._fault, BAD)), GAP] if self._fault else []
        self.detail.retitle(flat(_name(it)))
        self.detail.show(page(*fault, *said), _key(it))
