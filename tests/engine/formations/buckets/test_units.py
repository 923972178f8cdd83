"""Reading units however they were saved, and changing nothing but their status."""

import pytest

from engine.formations.buckets.units import read_unit, read_units, write_status
from stores.errors import InvalidInput
from tests.support.buckets import unit_text, write_units

CLEAN = unit_text("UNIT-01")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "UNIT-01.md"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("---\n", "--- \n"),
        CLEAN.replace("status: open ", "Status :   'open' ", 1),
        CLEAN.replace("Acceptance Criteria", "acceptance  criteria:"),
        CLEAN.replace("## Acceptance Criteria", "### acceptance criteria:"),
        CLEAN.replace("## Acceptance Criteria", "**Acceptance Criteria**"),
        CLEAN.replace("\n\n## Acceptance Criteria\n\n", "\n**Acceptance criteria:**\n"),
        CLEAN.replace("## Acceptance Criteria\n\n", "__Acceptance Criteria__: "),
        CLEAN.replace("The status:", "Acceptance criteria: see below. The status:"),
        CLEAN.replace("2027-01-05", "5 January 2027"),
    ],
)
def test_a_unit_reads_the_same_however_it_was_saved_and_only_its_status_changes(file, saved):
    file.write_bytes(saved.encode())
    file.chmod(0o664)
    unit = read_unit(file)
    assert (unit.keys.title, unit.keys.status) == ("Greet in café 01", "open")
    assert unit.criteria == "- It greets the reader"

    write_status(file, "merged")

    assert file.read_bytes() == saved.replace("open", "merged", 1).encode()
    assert file.stat().st_mode & 0o777 == 0o664


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("Fix #12 do X", "Fix #12 do X"),
        ("#12 crashes", "#12 crashes"),
        ("Fix # 12 in C#", "Fix # 12 in C#"),
        ("Fix #12: do X  # from Ada", "Fix #12: do X"),
        ("Fix it  # from Ada, #3", "Fix it"),
        ("'Fix #12' #todo", "Fix #12"),
    ],
)
def test_a_number_in_a_title_is_no_comment(file, written, title):
    file.write_text("\n" + CLEAN.replace("Greet in café 01", written))
    write_status(file, "merged")
    assert read_unit(file).keys.title == title


def test_a_status_inside_another_value_is_left_alone(file):
    decoys = 'note: "status: open"\nreview:\n  status: open\n'
    file.write_text(CLEAN.replace("id:", decoys + "id:", 1))
    write_status(file, "failed")
    assert file.read_text() == unit_text("UNIT-01", "failed").replace("id:", decoys + "id:", 1)


@pytest.mark.parametrize(
    ("saved", "fault"),
    [
        ("# No front matter\n", "must begin with YAML front matter"),
        (CLEAN.replace("updated: 2027-01-05\n", ""), "updated is missing"),
        (CLEAN.replace("id: UNIT-01", "id: UNIT-09"), "must be named UNIT-09.md"),
        (CLEAN.replace("title: Greet", "title: Greet: all"), "line 3: "),
        (CLEAN.replace("title: Greet", "title: Greet: all"), "Quote a value with ': ' in it"),
        (CLEAN.replace("status: open ", "status: opne ", 1), "did you mean 'open'?"),
        (unit_text("UNIT-01", keys="Status: merged\n"), "'Status' is repeated"),
        (unit_text("UNIT-01", keys="foundry_skip: maybe\n"), "foundry_skip: should be"),
        (unit_text("UNIT-01", keys="depends_on: UNIT-07\n"), "not in this bucket"),
        (unit_text("UNIT-01", keys="depends_on: unit-01\n"), "depends on itself"),
        (unit_text("UNIT-01", criteria="- [ ]\n<!-- to do -->"), "section is empty"),
        (CLEAN.replace("## Acc", "```\n## Acc"), "has no '## Acceptance Criteria' section"),
        (CLEAN.encode("cp1252"), "line 3 is not UTF-8"),
        pytest.param(CLEAN + "x" * 300_000, "larger than 256 KiB", id="huge"),
    ],
)
def test_each_fault_is_named_with_its_file(file, saved, fault):
    file.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    [found] = read_units(file.parent, "UNIT-*.md").faults
    assert found.file == "UNIT-01.md"
    assert fault in found.message


def test_only_open_units_are_wanted_in_id_order(tmp_path):
    write_units(tmp_path, 4, u2="foundry_skip: yes\n")
    (tmp_path / "UNIT-03.md").write_text(unit_text("UNIT-03", "merged"))
    (tmp_path / "README.md").write_text("Not a unit.")
    found = read_units(tmp_path, "UNIT-*.md")
    assert ([unit.id for unit in found.wanted], found.remarks) == (["UNIT-01", "UNIT-04"], [])


def test_what_is_probably_a_slip_is_a_warning(tmp_path):
    for id_, keys in {"UNIT-10": "depends_on: UNIT-2\n", "UNIT-2": "depend_on: UNIT-10\n"}.items():
        (tmp_path / f"{id_}.md").write_text(unit_text(id_, keys=keys))
    found = read_units(tmp_path, "UNIT-*.md")
    assert found.faults == []
    assert list(map(str, found.warnings)) == [
        "UNIT-10.md: it depends on UNIT-2, which sorts later and so runs after it",
        "UNIT-2.md: the key 'depend_on' is kept and not read; did you mean 'depends_on'?",
        "UNIT-2.md: ids sort as text, so it runs after UNIT-10.md. Pad the numbers",
    ]


def test_a_folder_without_units_is_an_error_and_not_a_drained_bucket(tmp_path):
    with pytest.raises(InvalidInput, match="--glob"):
        read_units(tmp_path, "UNIT-*.md")
