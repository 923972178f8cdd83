"""What one line of an intake file says, and whether that is an anomaly. Pure."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from engine.formations.ops_digest.payloads import OpsEvent
from stores import limits
from stores.record import Json, Record
from stores.settings.document import NonBlank
from stores.text import one_line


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
    return OpsEvent(
        id=one_line(known.id, 200),
        event_type=one_line(known.type, 100),
        occurred_at=known.occurred_at,
        domain=_word(record, "domain") or "Other",
        urgency=_word(record, "urgency").upper() or None,
        summary=_word(record, "summary", limit=300) or None,
        client=_word(record, "client") or _word(record, "client", "name") or None,
        anomaly=_is_anomaly(record),
    )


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
