"""The top of every screen: where the engine is, what it has room for, and what is wrong."""

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from foundry_tui.desk import Desk
from foundry_tui.engine_room import Duty
from foundry_tui.figures import spent_today
from foundry_tui.ink import ASKS, BAD, BOLD, CAUTION, GOOD, KEY, MUTED, flat, ink, stylesheet
from foundry_tui.schedule_wording import when
from stores.engine_card import Role
from stores.work_item import Lane

_ROLES = {Role.SCREEN: "in another screen", Role.LASTING: "headless", Role.UNTIL_IDLE: "detached"}
_ROOMY = 76
_DEMO = f"bold reverse {CAUTION}"


class Header(Widget):
    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.auto_links = False
        self._desk = desk
        self._text = Content()

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        width = self.app.size.width - 2
        lines = [self._status(width), self._tab_row(width), *self._warnings(width)]
        if not (text := Content("\n").join(lines)).is_same(self._text):
            self._text = text
            self.styles.height = len(lines)
            self.refresh()

    def render(self) -> Content:
        return self._text

    def _status(self, width: int) -> Content:
        roomy, terse = Content("   ").join(self._facts(roomy=True)), self._facts(roomy=False)
        tight = Content("  ").join(filter(None, terse))
        return _first_to_fit([*self._with_next_firing(roomy, tight), roomy, tight], width)

    def _with_next_firing(self, roomy: Content, tight: Content) -> list[Content]:
        if (upcoming := self._desk.vitals.upcoming) is None:
            return []
        firing = ink(("next ", MUTED), f"{flat(upcoming.name)} {when(upcoming.at)}")
        return [ink(roomy, "   ", firing), ink(tight, "  ", firing)]

    def _facts(self, *, roomy: bool) -> list[Content]:
        slots, today = self._desk.vitals.slots, self._desk.vitals.today
        name = ink((" Foundry demo ", _DEMO) if self._is_demo else ("Foundry", KEY))
        running = ink(
            ("running " if roomy else "● ", MUTED), f"{slots.running}/{slots.max_running}"
        )
        spent = spent_today(today, roomy=self.app.size.width >= _ROOMY)
        return [name, self._engine(roomy), running, self._lanes(roomy), spent]

    @property
    def _is_demo(self) -> bool:
        return self._desk.engine.duty is Duty.DEMO

    def _engine(self, roomy: bool) -> Content:
        room, card = self._desk.engine, self._desk.vitals.engine
        if room.running_here:
            where = ("here", GOOD)
        elif card:
            where = (f"{_ROLES[card.role]}, pid {card.pid}" if roomy else f"pid {card.pid}", GOOD)
        elif room.crash:
            where = ("crashed", BAD)
        else:
            where = ("offline" if room.duty is Duty.OFFLINE else "starting", CAUTION)
        return ink(("engine ", MUTED), where)

    def _lanes(self, roomy: bool) -> Content:
        paused = self._desk.vitals.slots.paused_lanes
        if not paused:
            return ink(("lanes ", MUTED), "open") if roomy else ink()
        some = ", ".join(paused) if roomy else str(len(paused))
        return ink((f"‖ {'all' if len(paused) == len(Lane) else some} paused", f"bold {CAUTION}"))

    def _tab_row(self, width: int) -> Content:
        """The notes give way first, then the space between the titles, then the titles."""
        away = self.app.current_mode != min(self._desk.tabs)
        needs = self._desk.vitals.needs.total if away else 0
        waiting = ink((f" ? {needs}" * bool(needs), ASKS))
        in_full = ink(waiting, (" for you" * bool(needs), ASKS))
        scripted = ink(in_full, ("  scripted agent and costs" * self._is_demo, CAUTION))
        titled, bare = (
            [self._tab(*tab, roomy=roomy) for tab in self._desk.tabs.items()]
            for roomy in (True, False)
        )
        rows = [
            ink(row, " " * (width - row.cell_length - note.cell_length), note)
            for row in (Content(" ").join(titled), Content().join(titled), Content().join(bare))
            for note in (scripted, in_full, waiting)
        ]
        return _first_to_fit(rows, width)

    def _tab(self, digit: str, title: str, *, roomy: bool) -> Content:
        if digit == self.app.current_mode:
            return ink((f" {digit} {title} ", "bold reverse"))
        opens = Style.from_meta({"@click": f"app.tab('{digit}')"})
        return ink(" ", (digit, BOLD), (f" {title} " if roomy else " ", MUTED)).stylize(opens)

    def _warnings(self, width: int) -> list[Content]:
        home, crash = self._desk.store.home, self._desk.engine.crash
        problems = [problem.replace(f"{home.root}/", "") for problem in self._desk.vitals.problems]
        if crash:
            problems.append(f"The engine stopped and will try again (see engine.log): {crash}")
        return [
            row
            for problem in problems
            for row in ink((f"! {problem}", f"bold {BAD}")).wrap(max(width, 1))[:3]
        ]


def _first_to_fit(lines: list[Content], width: int) -> Content:
    fitting = (line for line in lines if line.cell_length <= width)
    return next(fitting, lines[-1].truncate(width, ellipsis=True))
