"""Reading the intake folder, where other systems leave their events as JSON lines."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, TextIO

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from engine.formations.reports.ops_digest.payloads import OpsEvent, Unreadable, reported_daily
from stores.formats import limits
from stores.record import Json, Record
from stores.settings.document import NonBlank
from stores.text import one_line

LONGEST_LINE = limits.INTAKE_LINE

_MONTH = re.compile(r"\d{4}-\d\d")
_DOMAINS = {
    "clients": ("email_inbound", "whatsapp_inbound"),
    "ai": ("ai_", "hone_"),
    "infrastructure": ("ci_", "deployment_", "maintenance_", "dependency_"),
    "engineering": ("issue_", "code_review_"),
    "billing": ("monthly_", "billable_"),
    "operations": ("meeting_", "weekly_"),
}
"""By how an event's type begins."""


def _in_utc(moment: datetime) -> datetime:
    """A time that names no zone is local."""
    try:
        return moment.astimezone().astimezone(UTC)
    except OverflowError:
        raise ValueError("it is out of range") from None


class _Essentials(Record):
    """Anything else may be missing or oddly shaped, and the event is still reported."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: NonBlank
    type: NonBlank
    occurred_at: Annotated[
        datetime,
        BeforeValidator(lambda it: it.strip() if isinstance(it, str) else it),
        AfterValidator(_in_utc),
        Field(alias="occurredat"),
    ]


def parse_line(line: str) -> OpsEvent:
    """Raises ValueError, with the cause."""
    try:
        record = limits.load_json(line, _with_plain_keys)
    except limits.OverLimit as error:
        raise ValueError(f"it is {error}") from None
    except ValueError:
        raise ValueError("it is not JSON") from None
    if not isinstance(record, dict):
        raise ValueError("it is not a JSON object")
    try:
        known = _Essentials.model_validate(record)
    except ValidationError as error:
        fault = error.errors()[0]
        field = str(fault["loc"][0]).replace("occurredat", "occurredAt")
        raise ValueError(f"{field}: {fault['msg']}") from None
    client = _word(record, "client") or _word(record, "client", "name") or None
    return OpsEvent(
        id=one_line(known.id, 200),
        event_type=one_line(known.type, 100),
        occurred_at=known.occurred_at,
        domain=_word(record, "domain") or _domain_of(known.type, client),
        urgency=_word(record, "urgency").upper() or None,
        summary=_word(record, "summary", limit=300) or None,
        client=client,
        anomaly=_is_anomaly(record),
    )


def _domain_of(event_type: str, client: str | None) -> str:
    fitting = (name for name, starts in _DOMAINS.items() if event_type.lower().startswith(starts))
    return "clients" if client else next(fitting, "Other")


def _is_anomaly(record: Json) -> bool:
    if _word(record, "urgency").upper() == "P0":
        return True
    match _word(record, "type").lower():
        case "ci_pipeline_failure":
            return True
        case "maintenance_intervention_recorded":
            return _word(record, "intervention", "outcome").lower() == "unresolved"
        case "dependency_vulnerability_detected":
            return _word(record, "vulnerability", "severity").lower() in ("high", "critical")
        case "maintenance_run_completed":
            failed = _word(record, "maintenance", "reposfailed")
            return failed.replace(".", "", 1).isdecimal() and float(failed) > 0
    return False


def _with_plain_keys(pairs: list[tuple[str, object]]) -> Json:
    return {key.strip().lower().replace("_", ""): value for key, value in pairs}


def _word(value: object, *path: str, limit: int = 100) -> str:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return one_line(str(value), limit) if isinstance(value, str | int | float) else ""


class Intake:
    """Holds one line at a time. `unreadable` fills as `events` is consumed."""

    def __init__(self, folder: Path, horizon: datetime) -> None:
        self._folder = folder
        self._horizon = horizon
        self.unreadable: dict[Path, Unreadable] = {}

    def events(self) -> Iterator[OpsEvent]:
        try:
            paths = sorted(filter(self._may_hold_news, self._folder.iterdir()))
        except FileNotFoundError:
            return
        except OSError as error:
            yield _cannot_read(self._folder, error)
            return
        for path in paths:
            try:
                yield from (it for it in self._read(path) if it.occurred_at > self._horizon)
            except OSError as error:
                yield _cannot_read(path, error)

    def _may_hold_news(self, path: Path) -> bool:
        # A day's slack, since the producer's months need not turn when ours do.
        first_month = f"{self._horizon - timedelta(days=1):%Y-%m}"
        too_old = _MONTH.fullmatch(path.stem) and path.stem < first_month
        is_ours = path.suffix.lower() == ".jsonl" and not path.name.startswith(".")
        return is_ours and not too_old and path.is_file()

    def _read(self, path: Path) -> Iterator[OpsEvent]:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(_lines(file), start=1):
                try:
                    if line is None:
                        raise ValueError("it is over a million characters long")
                    if line:
                        yield parse_line(line)
                except ValueError as error:
                    first = Unreadable(path=path, lines=0, first_line=number, cause=str(error))
                    so_far = self.unreadable.get(path, first)
                    self.unreadable[path] = so_far.but(lines=so_far.lines + 1)


def _lines(file: TextIO) -> Iterator[str | None]:
    """None stands for a line that is too long to hold."""
    while line := file.readline(LONGEST_LINE):
        fits = True
        while len(line) == LONGEST_LINE and not line.endswith("\n"):
            fits, line = False, file.readline(LONGEST_LINE)
        yield line.strip() if fits else None


def _cannot_read(path: Path, error: OSError) -> OpsEvent:
    return reported_daily("intake_unreadable", str(path), f"Cannot read {path}: {error.strerror}")
