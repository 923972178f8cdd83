"""How long a package manager leaves a new release alone, as each of them spells it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from engine.gateways.ecosystems.registries.addresses import Unavailable
from engine.gateways.ecosystems.registries.lookups import Release
from stores import times

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_AMOUNT = re.compile(
    r"(\d*\.?\d+)\s*(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?"
    r"|w(?:(?:ee)?ks?)?)[\s,]*"
)
_ISO = re.compile(r"p((?:\d+[wd])*)(?:t(.+))?")


@dataclass(frozen=True)
class Cutoff:
    """What was published later is not taken."""

    moment: datetime
    needs_dates: bool = True
    """Whether the package manager refuses a release that has no date."""

    def applied(self, releases: Iterable[Release]) -> list[Release]:
        return [each.but(too_new=True) if self._bars(each) else each for each in releases]

    def _bars(self, release: Release) -> bool:
        return release.published > self.moment if release.published else self.needs_dates


def ago(setting: str, stated: object, unit: str = "") -> datetime | None:
    """From `7 days`, `P1W` or `3d`, or a number of `unit`. None if that is no time at all."""
    text = str(stated).strip().lower().removesuffix(" ago")
    text = "".join(iso.groups("")) if (iso := _ISO.fullmatch(text)) else text
    text += unit if text[-1:].isdigit() else ""
    if not text or _AMOUNT.sub("", text):
        raise Unavailable(f"{setting} is '{stated}', which is not a length of time")
    amounts = _AMOUNT.findall(text)
    seconds = sum(float(n) * _SECONDS[it if it == "ms" else it[0]] for n, it in amounts)
    try:
        return times.now() - timedelta(seconds=seconds) if seconds else None
    except OverflowError:
        raise Unavailable(f"{setting} is '{stated}', which is too long") from None


def by_uv(stated: object) -> Cutoff | None:
    """An `exclude-newer`. A date lasts to the end of that day, in local time."""
    text = str(stated).strip()
    if text.lower() == "false":
        return None
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return Cutoff(datetime.combine(date.fromisoformat(text), time.max).astimezone())
    moment = instant(text) or ago("exclude-newer", text)
    return Cutoff(moment) if moment else None


def instant(stated: object) -> datetime | None:
    """None unless it is in ISO 8601."""
    try:
        return datetime.fromisoformat(str(stated)).astimezone()
    except (ValueError, OverflowError):
        return None
