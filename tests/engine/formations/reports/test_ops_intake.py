"""Reading other systems' events."""

import json
from datetime import UTC, datetime

import pytest

from engine.formations.reports.ops_digest.intake import LONGEST_LINE, Intake, parse_line

EVENT = {"id": "a", "type": "note", "occurredAt": "2027-03-02T09:00:00Z", "urgency": "P2"}
HORIZON = datetime(2027, 3, 2, tzinfo=UTC)


def line(**fields):
    return json.dumps(EVENT | fields)


@pytest.mark.parametrize(
    ("fields", "anomaly"),
    [
        ({"urgency": " p0"}, True),
        ({"urgency": "P1"}, False),
        ({"type": "CI_Pipeline_Failure"}, True),
        *(
            ({"type": "maintenance_intervention_recorded", "intervention": {"outcome": it}}, bad)
            for it, bad in [("unresolved", True), ("resolved", False)]
        ),
        *(
            ({"type": "dependency_vulnerability_detected", "vulnerability": {"severity": it}}, bad)
            for it, bad in [("HIGH", True), ("critical", True), ("moderate", False), ([], False)]
        ),
        *(
            ({"type": "maintenance_run_completed", "maintenance": {"reposFailed": it}}, bad)
            for it, bad in [(1, True), ("2", True), (0, False), ("none", False), (None, False)]
        ),
        ({"type": "maintenance_run_completed", "maintenance": "fine"}, False),
        ({"vulnerability": {"severity": "high"}}, False),
    ],
)
def test_what_is_an_anomaly(fields, anomaly):
    assert parse_line(line(**fields)).anomaly is anomaly


@pytest.mark.parametrize(
    "moment",
    ["2027-03-02T10:00:00+01:00", " 2027-03-02 09:00:00.000000000z", 1803978000, 1803978000000],
)
def test_other_spellings_are_the_same_event(moment):
    written = json.dumps({"ID": " a ", "Type": "note", "occurred_at": moment, "Urgency": "p2"})

    assert parse_line(written) == parse_line(line())


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ('{"id": "a", "ty', "it is not JSON"),
        ("[" * 100_000, "it is nested more than 100 levels deep"),
        ("[]", "it is not a JSON object"),
        (line(id=None), "id: "),
        (line(occurredAt="01/02/2027"), "occurredAt: "),
        (line(occurredAt="9999-12-31T23:59:59-12:00"), "occurredAt: "),
    ],
    ids=lambda value: value[:24],
)
def test_a_malformed_line_names_its_cause(written, cause):
    with pytest.raises(ValueError, match=f"^{cause}"):
        parse_line(written)


def test_a_file_as_people_save_it_loses_no_event(tmp_path):
    lines = [line(id=1), "", "oops", line(summary="x" * 2 * LONGEST_LINE), f"  {line(id=2)} "]
    content = "\r\n".join(lines).encode("utf-8-sig") + b'\r\n{"id": "\xff'
    (tmp_path / "2027-03.JSONL").write_bytes(content)
    (tmp_path / "2027-02.jsonl").write_text("too old to open")
    (tmp_path / "notes.txt").write_text("not intake")
    (tmp_path / "mail.jsonl").write_text(f"{line(id=3)}\n{line(occurredAt=HORIZON.isoformat())}")
    intake = Intake(tmp_path, HORIZON)

    assert [event.id for event in intake.events()] == ["1", "2", "3"]
    assert [(it.lines, it.first_line) for it in intake.unreadable.values()] == [(3, 3)]


def test_no_folder_is_fine_and_one_that_cannot_be_read_is_an_anomaly(tmp_path):
    (tmp_path / "file").touch()

    [fault] = Intake(tmp_path / "file", HORIZON).events()

    assert (fault.event_type, fault.anomaly) == ("intake_unreadable", True)
    assert list(Intake(tmp_path / "absent", HORIZON).events()) == []
