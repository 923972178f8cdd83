"""The top of every screen: where the engine is, what it has room for, and what is wrong."""

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from foundry_tui import commands
from foundry_tui.advice import Advises
from foundry_tui.app_state import AppState
from foundry_tui.costs import spent_today
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.schedule_wording import when
from foundry_tui.styles import ASKS, BAD, BOLD, CAUTION, GOOD, KEY, MUTED, flat, styled, stylesheet
from stores.hosting.engine_info import Role
from stores.work.items import Lane

_ROLES = {Role.SCREEN: "in another screen", Role.LASTING: "headless", Role.UNTIL_IDLE: "detached"}
_ROOMY = 76
_DEMO = f"bold reverse {CAUTION}"


class Header(Advises, Widget):
    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self.auto_links = False
        self._app_state = app_state
        self._text = Content()

    def advice(self) -> list[str]:
        problems = self._app_state.host_status.problems
        return [line for problem in problems for line in commands.named_in(problem)]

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
        if (upcoming := self._app_state.host_status.upcoming) is None:
            return []
        firing = styled(("next ", MUTED), f"{flat(upcoming.name)} {when(upcoming.at)}")
        return [styled(roomy, "   ", firing), styled(tight, "  ", firing)]

    def _facts(self, *, roomy: bool) -> list[Content]:
        slots, today = self._app_state.host_status.slots, self._app_state.host_status.today
        name = styled((" Foundry demo ", _DEMO) if self._is_demo else ("Foundry", KEY))
        running = styled(
            ("running " if roomy else "● ", MUTED), f"{slots.running}/{slots.max_running}"
        )
        if slots.on_pools:
            running = styled(running, (" + ", MUTED), str(slots.on_pools), (" remote", MUTED))
        if slots.merging:
            running = styled(running, (" + ", MUTED), str(slots.merging), (" merging", MUTED))
        spent = spent_today(today, roomy=self.app.size.width >= _ROOMY)
        return [name, self._engine(roomy), running, self._lanes(roomy), spent]

    @property
    def _is_demo(self) -> bool:
        return self._app_state.engine.mode is EngineMode.DEMO

    def _engine(self, roomy: bool) -> Content:
        room, engine_info = self._app_state.engine, self._app_state.host_status.engine
        if room.running_here:
            where = ("here", GOOD)
        elif engine_info:
            where = (
                f"{_ROLES[engine_info.role]}, pid {engine_info.pid}"
                if roomy
                else f"pid {engine_info.pid}",
                GOOD,
            )
        elif room.crash:
            where = ("crashed", BAD)
        else:
            where = ("offline" if room.mode is EngineMode.OFFLINE else "starting", CAUTION)
        return styled(("engine ", MUTED), where)

    def _lanes(self, roomy: bool) -> Content:
        paused = self._app_state.host_status.slots.paused_lanes
        if not paused:
            return styled(("lanes ", MUTED), "open") if roomy else styled()
        some = ", ".join(paused) if roomy else str(len(paused))
        return styled(
            (f"‖ {'all' if len(paused) == len(Lane) else some} paused", f"bold {CAUTION}")
        )

    def _tab_row(self, width: int) -> Content:
        """The notes give way first, then the space between the titles, then the titles."""
        away = self.app.current_mode != min(self._app_state.tabs)
        needs = self._app_state.host_status.needs.total if away else 0
        waiting = styled((f" ? {needs}" * bool(needs), ASKS))
        in_full = styled(waiting, (" for you" * bool(needs), ASKS))
        scripted = styled(in_full, ("  scripted agent and costs" * self._is_demo, CAUTION))
        titled, bare = (
            [self._tab(*tab, roomy=roomy) for tab in self._app_state.tabs.items()]
            for roomy in (True, False)
        )
        rows = [
            styled(row, " " * (width - row.cell_length - note.cell_length), note)
            for row in (Content(" ").join(titled), Content().join(titled), Content().join(bare))
            for note in (scripted, in_full, waiting)
        ]
        return _first_to_fit(rows, width)

    def _tab(self, digit: str, title: str, *, roomy: bool) -> Content:
        if digit == self.app.current_mode:
            return styled((f" {digit} {title} ", "bold reverse"))
        opens = Style.from_meta({"@click": f"app.tab('{digit}')"})
        return styled(" ", (digit, BOLD), (f" {title} " if roomy else " ", MUTED)).stylize(opens)

    def _warnings(self, width: int) -> list[Content]:
        home, crash = self._app_state.store.home, self._app_state.engine.crash
        problems = [
            problem.replace(f"{home.root}/", "") for problem in self._app_state.host_status.problems
        ]
        if crash:
            problems.append(f"The engine stopped and will try again (see engine.log): {crash}")
        return [
            row
            for problem in problems
            for row in styled((f"! {problem}", f"bold {BAD}")).wrap(max(width, 1))[:3]
        ]


def _first_to_fit(lines: list[Content], width: int) -> Content:
    fitting = (line for line in lines if line.cell_length <= width)
    return next(fitting, lines[-1].truncate(width, ellipsis=True))
