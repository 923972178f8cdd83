"""The Spend screen's tables."""

from engine.control.spend import Grouping, Tally
from engine.control.spend_breakdown import Breakdown
from foundry_tui.figures import bar, caveats, cost
from foundry_tui.ink import BOLD, CAUTION, MUTED, column, ink
from foundry_tui.reading.passages import GAP, Paragraph, say

_NAME, _COST, _COUNT = 16, 11, 7
_ROOM_FOR_BARS, _ROOM_FOR_TOKENS = 70, 100
_NOTHING = (
    say(("No agent has run in these days.", BOLD)),
    GAP,
    say(("Each run is priced from what its provider reports, or from token-rates.json.", MUTED)),
)


def tables(found: Breakdown, width: int) -> list[Paragraph]:
    total = found.total
    if not total.runs:
        return list(_NOTHING)
    said = []
    for by, tallies in found.groups.items():
        order = reversed(tallies) if by is Grouping.DAY else sorted(tallies, key=lambda t: -t.usd)
        said += [_heading(by, width), *(_row(each, total, width) for each in order), GAP]
    if total.unmeasured:
        said.append(_note("Unmeasured", "the provider reported no usage, so no figure has it."))
    said += [_note("Not counted", fault) for fault in total.usage_faults]
    if total.unpriced_models:
        models = ", ".join(total.unpriced_models)
        said.append(_note("Partial", f"token-rates.json has no price for {models}."))
    return said + [_note("Partial", limitation) for limitation in total.limitations]


def _heading(by: Grouping, width: int) -> Paragraph:
    tokens = f"{'tokens':>14}" * (width >= _ROOM_FOR_TOKENS)
    titles = f"{'cost':>{_COST}}{'runs':>{_COUNT}}{tokens}"
    return Paragraph(ink(column(f"By {by}", _NAME, BOLD), (titles, MUTED)), wraps=False)


def _row(tally: Tally, total: Tally, width: int) -> Paragraph:
    figure = cost(tally)
    tokens = f"{tally.total_tokens:,}" if tally.total_tokens else "–"
    share = ink("  ", bar(tally.usd, total.usd, width // 8)) if width >= _ROOM_FOR_BARS else ""
    lead = ink(
        column(tally.key, _NAME),
        " " * (_COST - figure.cell_length),
        figure,
        (f"{tally.runs:>{_COUNT},}" + f"{tokens:>14}" * (width >= _ROOM_FOR_TOKENS), MUTED),
        share,
        "  ",
    )
    if width < _ROOM_FOR_BARS:  # The figure's own mark has to do.
        return Paragraph(lead, wraps=False)
    return Paragraph(ink(lead, (caveats(tally), CAUTION)), wraps=False)


def _note(term: str, meaning: str) -> Paragraph:
    return say((f"{term}: ", CAUTION), (meaning, MUTED))
