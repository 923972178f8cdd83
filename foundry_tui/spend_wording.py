"""How spend that is not fully known reads, on screen and on the command line alike."""

from engine.control.activity.spend import Tally
from stores.text import dollars


def why_no_cost(tally: Tally) -> str:
    """In place of a figure, where none is known. Otherwise empty."""
    if tally.usd:
        return ""
    return "unmeasured" if tally.unmeasured else "unpriced" * bool(tally.partial)


def no_price(tally: Tally) -> str:
    said = f"token-rates.json has no price for {', '.join(tally.unpriced_models)}."
    if not tally.estimated_usd:
        return said
    return f"{said} {dollars(tally.estimated_usd)} is an estimate, at the provider's dearest rate."
