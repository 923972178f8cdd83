"""Putting a price on an agent run, and saying how far to trust it. Pure."""

from datetime import date

from stores.settings.rates import Rate, Rates
from stores.work.sessions import Basis, Cost, Usage

_PER_REQUEST = "long-context, processing-tier and regional premiums are not reported"
_NO_WRITES = "cache writes are not reported"
_FAMILY_OF_STREAM = {"claude": "claude", "codex": "gpt"}


def price(
    usage: Usage | None, model: str | None, rates: Rates, day: date, stream: str | None = None
) -> Cost:
    """The provider's own figure wins. A run that gave no final count is unmeasured, not free."""
    if usage is None or (usage.cost_usd is None and usage.output_tokens is None):
        return Cost(basis=Basis.UNMEASURED)
    parts = {part.model or model or "unknown": part for part in usage.by_model or [usage]}
    priced: list[float] = []
    unpriced: list[str] = []
    estimated: list[float] = []
    limitations: list[str] = []
    for name, part in parts.items():
        if part.output_tokens is None:
            continue
        if rate := rates.rate_for(name, day):
            priced.append(_at_list_price(part, rate))
            limitations += [_PER_REQUEST] * ("gpt-" in name)
            limitations += [_NO_WRITES] * (
                part.cache_write_tokens is None and rate.cache_write_5m > 0
            )
        else:
            unpriced.append(name)
            if others := rates_to_estimate_from(name, stream, rates, day):
                estimated.append(max(_at_list_price(part, each) for each in others))
    if usage.cost_usd is not None:
        basis, limitations, estimated = Basis.PROVIDER_REPORTED, [], []
    else:
        basis = Basis.PARTIALLY_PRICED if unpriced or limitations else Basis.LIST_PRICED
    return Cost(
        list_usd=round(sum(priced), 9) if priced else None,
        provider_usd=usage.cost_usd,
        estimated_usd=round(sum(estimated), 9) if estimated else None,
        basis=basis,
        unpriced_models=tuple(unpriced),
        limitations=tuple(dict.fromkeys(limitations)),
        total_tokens=usage.total_tokens,
    )


def rates_to_estimate_from(model: str, stream: str | None, rates: Rates, day: date) -> list[Rate]:
    """Its provider's. There are none for a model that may well be local and free."""
    of_the_cli = _FAMILY_OF_STREAM.get(stream or "")
    return rates.of_family(model, day) + (rates.of_family(of_the_cli, day) if of_the_cli else [])


def _at_list_price(usage: Usage, rate: Rate) -> float:
    """At the standard rate: premiums apply to single requests, of which a total says nothing."""
    for_an_hour = usage.cache_write_1h_tokens or 0
    charges = (
        (usage.input_tokens, rate.input),
        (usage.cache_read_tokens, rate.cache_read),
        # A model with no price for writing to its cache bills those tokens as plain input.
        ((usage.cache_write_tokens or 0) - for_an_hour, rate.cache_write_5m or rate.input),
        (for_an_hour, rate.cache_write_1h or rate.input),
        (usage.output_tokens, rate.output),
    )
    return sum((tokens or 0) * per_million for tokens, per_million in charges) / 1e6
