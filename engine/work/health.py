"""What a failed run says about its provider."""

from datetime import datetime, timedelta

from engine.core.recording import Place, record
from engine.gateways.agents import AgentFailure, FailureKind
from stores.database import Tx
from stores.events import Payload
from stores.text import one_line
from stores.work import outages
from stores.work.outages import Outage

PASSING = (FailureKind.SERVER, FailureKind.RATE_LIMIT)
MOST_PASSING_FAULTS = 8
"""For one item. By then an hour has gone by, and the fault may well be in the request."""

_FIRST_BACKOFF = timedelta(seconds=30)
_UNKNOWN_RESET = timedelta(minutes=30)
_SHORTEST = timedelta(seconds=2)


class ProviderUnavailable(Payload, Outage):
    EVENT = "provider_unavailable"


class ProviderRestored(Payload):
    EVENT = "provider_restored"
    REPEATS_PROJECT = False

    provider: str
    operator_origin: str


def outage_from(provider: str, failure: AgentFailure, setbacks: int, now: datetime) -> Outage:
    """`setbacks` is how often a provider has already let this item down. Pure."""
    until = None
    if failure.retry_at:
        # A reset time that has passed must not turn into a tight loop of paid retries.
        until = max(failure.retry_at, now + _SHORTEST * 2 ** min(setbacks, 10))
    elif failure.kind in PASSING:
        until = now + _FIRST_BACKOFF * 2 ** min(setbacks, 6)
    elif failure.kind is FailureKind.USAGE_LIMIT:
        until = now + _UNKNOWN_RESET
    message = one_line(failure.message, 200)
    return Outage(provider=provider, kind=failure.kind, message=message, since=now, until=until)


def report(tx: Tx, outage: Outage) -> list[Payload]:
    """Several runs may hit the same outage. It is announced once, and the longest lasts."""
    known = outages.current(tx).get(outage.provider)
    if known and (known.until is None or (outage.until and outage.until <= known.until)):
        return []
    outages.save(tx, outage)
    is_news = known is None or outage.until is None
    return [ProviderUnavailable(**dict(outage))] if is_news else []


def restore(tx: Tx, provider: str, origin: str, place: Place) -> bool:
    was_down = provider in outages.current(tx)
    outages.remove(tx, provider)
    if was_down:
        record(tx, ProviderRestored(provider=provider, operator_origin=origin), *place)
    return was_down
