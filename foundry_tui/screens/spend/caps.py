"""Changing the dollar caps."""

from engine.control import Store, pacing
from engine.control.pacing import Caps
from foundry_tui.desk import Draft
from foundry_tui.ink import MUTED, ink
from foundry_tui.screens.dialogs.form import Field, Form
from stores.errors import InvalidInput

_NO_CAP = "none"


def caps_form(store: Store) -> Form:
    async def submit(entered: Draft) -> str:
        await pacing.set_caps(store, Caps(_read(entered["day"]), _read(entered["item"])))
        return "Saved the caps."

    now = pacing.caps(store)
    fields = [
        Field("day", "A day", _shown(now.per_day)),
        Field("item", "An item", _shown(now.per_item)),
    ]
    intro = ink((f"Dollars, or '{_NO_CAP}'. Raising a cap lets the work it holds go on.", MUTED))
    return Form("Spend caps", fields, submit, intro=intro)


def _shown(usd: float | None) -> str:
    return _NO_CAP if usd is None else str(usd).removesuffix(".0")


def _read(typed: str) -> float | None:
    """An empty field is refused, so that no slip of the finger lifts a cap."""
    if typed.strip().lower() == _NO_CAP:
        return None
    try:
        return float(typed.strip().removeprefix("$"))
    except ValueError:
        raise InvalidInput(f"Write a cap like 20 or 7.50, or '{_NO_CAP}'.") from None
