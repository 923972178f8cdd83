"""`token-rates.json`: list prices in dollars for a million tokens."""

import re
from datetime import date
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from stores.settings.document import Document, Dollars


def _any_separator(written: object) -> object:
    """Year first is unambiguous however it is punctuated."""
    parts = re.fullmatch(r"\s*(\d{4})[-/.](\d\d?)[-/.](\d\d?)\s*", str(written))
    if parts:
        return date(*map(int, parts.groups()))
    if isinstance(written, date):
        return written
    raise ValueError(f"'{written}' must be a date with the year first, like 2027-01-31")


Day: TypeAlias = Annotated[date, BeforeValidator(_any_separator)]


class Rate(Document):
    input: Dollars
    output: Dollars
    cache_read: Dollars = 0
    cache_write_5m: Dollars = 0
    cache_write_1h: Dollars = 0
    as_of: Day | None = None
    source: str | None = None
    until: Day | None = None
    """The last day on which it applies."""
    then: "Rate | None" = None

    def on(self, day: date) -> "Rate":
        return self.then.on(day) if self.then and self.until and day > self.until else self


# Input, cache read, cache write for five minutes and for an hour, output.
_LIST_PRICES = {
    "claude-fable-5-1": (10, 0.25, 12.5, 20, 50),
    "claude-fable-5": (10, 1, 12.5, 20, 50),
    "claude-opus-5-5": (4, 0.2, 5, 8, 20),
    **{f"claude-opus-{n}": (5, 0.5, 6.25, 10, 25) for n in ("5", "4-8", "4-7", "4-6", "4-5")},
    **{f"claude-sonnet-{n}": (2, 0.2, 2.5, 4, 10) for n in ("5-5", "5")},
    **{f"claude-sonnet-{n}": (3, 0.3, 3.75, 6, 15) for n in ("4-6", "4-5")},
    "claude-haiku-4-5": (1, 0.1, 1.25, 2, 5),
    "gpt-6-astra": (10, 1, 12.5, 12.5, 50),
    "gpt-6.1-sol": (2, 0.1, 2.5, 2.5, 10),
    "gpt-6-sol": (2, 0.2, 2.5, 2.5, 10),
    "gpt-6-luna": (0.1, 0.01, 0.125, 0.125, 0.5),
    "gpt-5.5": (5, 0.5, 0, 0, 30),
    "gpt-5.4": (2.5, 0.25, 0, 0, 15),
    "gpt-5.4-mini": (0.75, 0.075, 0, 0, 4.5),
}
_LATER_PRICES = {
    **{f"gpt-{n}-astra": (8, 0.4, 10, 10, 40) for n in ("6.3", "6.2")},
    "gpt-6.2-sol": (2, 0.1, 2.5, 2.5, 10),
    "gpt-6.1-terra": (1, 0.05, 1.25, 1.25, 5),
}
_COLUMNS = ("input", "cache_read", "cache_write_5m", "cache_write_1h", "output")
_DECORATION = re.compile(r"^(openai|anthropic)/|(-\d{8}|-\d{4}-\d\d-\d\d)?(\[\w+\])?$")


def _seeds() -> dict[str, Rate]:
    seeds = {
        model: Rate.model_validate(dict(zip(_COLUMNS, prices, strict=True), as_of=as_of))
        for as_of, listed in (("2026-10-04", _LIST_PRICES), ("2026-12-31", _LATER_PRICES))
        for model, prices in listed.items()
    }
    earlier = seeds["claude-sonnet-4-6"].but(until=date(2026, 8, 31), then=seeds["claude-sonnet-5"])
    return seeds | {"claude-sonnet-5": earlier}


class Rates(Document):
    version: Literal[1] = 1
    rates: dict[str, Rate] = Field(default_factory=dict)

    def seeded(self) -> "Rates":
        """With the built-in models that are missing. An entry that is present is left as edited."""
        return self.but(rates=_seeds() | self.rates)

    def rate_for(self, model: str, day: date) -> Rate | None:
        """An exact entry first, then the model without its vendor, snapshot date or `[1m]`."""
        known = self._by_name()
        rate = known.get(model.lower()) or known.get(_DECORATION.sub("", model.lower()))
        return rate and rate.on(day)

    def of_family(self, model: str, day: date) -> list[Rate]:
        """Of the models whose names begin with the same word, as all of one vendor's do."""
        family = _family(model.lower())
        return [rate.on(day) for name, rate in self._by_name().items() if _family(name) == family]

    def _by_name(self) -> dict[str, Rate]:
        return {name.strip().lower(): rate for name, rate in self.seeded().rates.items()}


def _family(model: str) -> str:
    return _DECORATION.sub("", model).partition("-")[0]
