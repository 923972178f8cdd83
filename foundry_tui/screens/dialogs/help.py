"""Help for the screen in view. It is made from the bindings, so it cannot go out of date."""

from typing import Any

from textual.screen import Screen

from foundry_tui.keys import Key, keys_of
from foundry_tui.reading.passages import GAP, Paragraph, say
from foundry_tui.screens.dialogs.report import ReportDialog
from foundry_tui.styles import BOLD, CAUTION, KEY, MUTED, OVERLAP, column, state_mark, styled
from stores.work.items import State

_ROOMY = 70


def help_for(screen: Screen[Any]) -> ReportDialog:
    every, app = keys_of(screen), screen.app
    keys = [key for key in every if not key.obstacle]
    groups = {
        "On this screen": [key for key in keys if key.owner is not app and not key.is_a_move],
        "Everywhere": [key for key in keys if key.owner is app],
        "Moving about": [key for key in keys if key.is_a_move],
        "Not just now: press one to see why": [key for key in every if key.obstacle],
    }
    said: list[Paragraph] = []
    for title, group in groups.items():
        if group:
            said += [
                say((title, BOLD)),
                *(_line(key, app.size.width >= _ROOMY) for key in group),
                GAP,
            ]
    marks = [
        say(state.replace("_", " "), lead=styled("  ", state_mark(state), "  "))
        for state in State
        if state is not State.SUBMITTED
    ]
    marks.append(say("touches the same files as another", lead=(f"  {OVERLAP}  ", CAUTION)))
    return ReportDialog("Help", [*said, say(("Marks", BOLD)), *marks])


def _line(key: Key, roomy: bool) -> Paragraph:
    binding, names = key.binding, " ".join(key.names)
    lead = styled("  ", column(names, 13, MUTED if key.obstacle else KEY))
    about = binding.tooltip
    if roomy:
        return say((about, MUTED), lead=lead + column(binding.description, 16))
    return say(binding.description, (f"  {about}", MUTED), lead=lead)
