"""The ops digest, in Markdown. A day's file holds a section for each digest of that day."""

from collections import defaultdict
from datetime import date, datetime

from engine.agents.commentary import Commentary
from engine.formations.ops_digest.payloads import OpsEvent, OpsObserved, Unreadable
from stores.markdown import bullets, code, document, section, text
from stores.text import counted, storable


def tally(observed: OpsObserved) -> str:
    anomalies = sum(event.anomaly for event in observed.events)
    malformed = sum(file.lines for file in observed.unreadable)
    parts = [
        counted(observed.new_event_count, "operational event"),
        f"{anomalies} anomalous" if anomalies else "",
        f"{observed.deferred} more left for the next digest" if observed.deferred else "",
        f"{counted(malformed, 'malformed line')} skipped" if malformed else "",
    ]
    return ", ".join(filter(None, parts))


def render(now: datetime, observed: OpsObserved, commentary: Commentary) -> str:
    anomalies: list[str] = []
    by_domain: dict[str, list[str]] = defaultdict(list)
    for event in observed.events:
        heading = event.domain[:1].upper() + event.domain[1:]
        (anomalies if event.anomaly else by_domain[heading]).append(_line(event, now))
    return section(
        f"{now:%H:%M %Z}",
        f"_{tally(observed)}._",
        commentary.warning,
        section("⚠ Anomalies", bullets(anomalies), level=3),
        commentary.to_section(level=3),
        *(section(text(name), bullets(by_domain[name]), level=3) for name in sorted(by_domain)),
        section("Malformed intake", bullets(map(_malformed, observed.unreadable)), level=3),
    )


def added_to(earlier: str, day: date, digest: str) -> str:
    return f"{earlier.rstrip() or document(f'Ops Digest — {day}').rstrip()}\n\n{digest}\n"


def _line(event: OpsEvent, now: datetime) -> str:
    local = event.occurred_at.astimezone()
    when = f"{local:%H:%M}" if local.date() == now.date() else f"{local:%Y-%m-%d %H:%M}"
    parts = [
        when + (" (dated in the future)" if local > now else ""),
        event.urgency and f"[{text(event.urgency)}]",
        code(event.event_type),
        event.client and f"for {text(event.client)}",
        event.summary and f"— {text(event.summary)}",
    ]
    return " ".join(filter(None, parts))


def _malformed(file: Unreadable) -> str:
    first = f"the first is line {file.first_line}: {text(file.cause)}"
    return f"{code(storable(str(file.path)))}: {counted(file.lines, 'line')}; {first}"
