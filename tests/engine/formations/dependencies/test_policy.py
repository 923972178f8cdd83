"""What the brief says, for each policy, hold and advisory."""

import json

import pytest

from tests.support.dependencies import advisory, holds_in, rule_on
from tests.support.manifests import holds_file, npm_project, uv_project

TILDE = npm_project(a=("~1.0.0", "1.0.0"))
RELEASES = {"a": "1.0.1 1.0.2 1.1.0 1.1.1 1.2.0 2.0.0 2.1.0 3.0.0-rc.1"}


def held(max, package="a", **more):
    return holds_file({"package": package, "max": max, **more})


def targets(brief):
    lists = (brief.apply, brief.held_by_policy, brief.majors)
    return tuple(" ".join(update.new for update in each) for each in lists)


def test_there_are_three_candidates():
    [it] = rule_on(TILDE, RELEASES)[0].outdated
    assert (it.current, it.in_range, it.non_major, it.major) == ("1.0.0", "1.0.2", "1.2.0", "2.1.0")


@pytest.mark.parametrize(
    ("policy", "cap", "fix", "expected"),
    [
        # To apply, held by the policy, for the majors lane.
        ("patch", None, None, ("1.0.2", "1.2.0", "2.1.0")),
        ("minor", None, None, ("1.2.0", "", "2.1.0")),
        ("major", None, None, ("1.2.0", "", "2.1.0")),
        (None, None, None, ("1.2.0", "", "2.1.0")),
        ("major", "1.1", None, ("1.1.1", "", "")),
        ("major", "1", None, ("1.2.0", "", "")),
        ("major", "2.0", None, ("1.2.0", "", "2.0.0")),
        ("major", "1.0.0", None, ("", "", "")),
        ("patch", "1.1", None, ("1.0.2", "1.1.1", "")),
        ("patch", None, "1.0.1", ("1.0.2", "1.2.0", "2.1.0")),
        ("patch", None, "1.1.0", ("1.1.0", "1.2.0", "2.1.0")),
        ("minor", "1.1", "1.1.0", ("1.1.1", "", "")),
        ("minor", "1.0", "1.1.1", ("1.1.1", "", "")),
        ("minor", "1", "2.0.0", ("1.2.0", "", "2.0.0")),
    ],
)
def test_how_far_a_package_moves(policy, cap, fix, expected):
    findings = [advisory("a", "1.0.0", fix)] if fix else []
    assert targets(rule_on(TILDE | (held(cap) if cap else {}), RELEASES, policy, findings)[1]) == (
        expected
    )


@pytest.mark.parametrize(
    ("policy", "cap", "fix", "remarks"),
    [
        ("patch", "9", "1.0.1", "patch, lockfile only, fixes CVE-a"),
        ("patch", "9", "1.1.0", "minor, constraint edit, fixes CVE-a, beyond the policy ceiling"),
        ("minor", "1.1", "1.1.0", "minor, constraint edit, fixes CVE-a"),
        (
            *("minor", "1.0", "1.1.0"),
            "minor, constraint edit, fixes CVE-a,"
            " overrides the hold at 1.0, inside which nothing is fixed",
        ),
    ],
)
def test_a_security_fix_says_what_it_overrides(policy, cap, fix, remarks):
    [update] = rule_on(TILDE | held(cap), RELEASES, policy, [advisory("a", "1.0.0", fix)])[1].apply
    assert update.remarks == remarks


def test_only_the_move_that_fixes_an_advisory_is_a_security_fix():
    brief = rule_on(TILDE, RELEASES, "patch", [advisory("a", "1.0.0", "2.0.0")])[1]
    assert (brief.apply[0].security, brief.majors[0].security) == ((), ("CVE-a",))


@pytest.mark.parametrize(
    "finding",
    [
        advisory("a", "0.9.0", "1.0.0"),
        advisory("a", "1.0.0", None),
        advisory("a", "1.0.0", "1.1.0", lockfile="web/package-lock.json"),
        advisory("a", "1.0.0", "1.1.0", ecosystem="pypi"),
        advisory("gone", "1.0.0", "1.1.0"),
    ],
)
def test_an_advisory_that_no_move_would_remove_changes_nothing(finding):
    assert rule_on(TILDE, RELEASES, "patch", [finding])[1] == rule_on(TILDE, RELEASES, "patch")[1]


def test_the_range_from_npm_finds_a_fix_inside_a_hold():
    finding = advisory("a", "1.0.0", "1.2.0", vulnerable_range="<1.1.1")
    [update] = rule_on(TILDE | held("1.1"), RELEASES, "minor", [finding])[1].apply
    assert (update.new, update.overrides_hold) == ("1.1.1", None)


def test_a_transitive_package_moves_to_its_fix_or_goes_to_the_lane():
    files = npm_project(transitive={"deep": "1.0.0", "early": "0.3.0"}, a=("^1", "1.0.0"))
    findings = [
        advisory("deep", "1.0.0", "1.0.4"),
        advisory("deep", "1.0.0", "1.0.10", cve="CVE-2"),
        advisory("early", "0.3.0", "0.4.0"),
    ]
    brief = rule_on(files, {}, "patch", findings)[1]
    assert targets(brief) == ("1.0.10", "", "0.4.0")
    assert brief.apply[0].remarks == "patch, lockfile only, transitive, fixes CVE-2, CVE-deep"


def test_a_stale_hold_blocks_upgrades_and_never_asks_for_a_downgrade():
    brief = rule_on(TILDE | held("0.9"), RELEASES, "major")[1]
    assert targets(brief) == ("", "", "")
    assert brief.held_by_hold[0].remarks == "stale hold: locked 1.0.0 is above cap 0.9, re-decide"


@pytest.mark.parametrize(
    ("expires", "lapsed"),
    [
        ("2027-03-09", False),
        ("2027-03-08", True),
        ("soon", True),
        ("31.03.2027", False),
        ("3/31/2027", False),
        ("10/11/2027", True),
    ],
)
def test_a_hold_lapses_after_its_date(expires, lapsed):
    known, brief = rule_on(TILDE | held("1.0", expires=expires, reason=None), RELEASES)
    assert (bool(known.lapsed_holds), brief.apply[0].new) == (
        lapsed,
        "1.2.0" if lapsed else "1.0.2",
    )


def test_a_hold_knows_a_package_by_any_spelling_and_keeps_to_its_ecosystem():
    both = {"a-b": (">=1", "1.0.0")}
    files = npm_project(**both) | uv_project("https://example.com/simple", **both)
    brief = rule_on(files | held("1.0", "A_B", ecosystem="PyPI"), {"a-b": "1.1.0"})[1]
    assert [it.ecosystem for it in (*brief.apply, *brief.held_by_hold)] == ["npm", "pypi"]


def test_a_misspelt_hold_is_pointed_out():
    warning = rule_on(TILDE | held("1.0", "aa"), RELEASES)[0].holds_warning
    assert warning == "The hold on aa matches no locked package."


def test_a_mistake_in_one_hold_releases_only_that_one():
    holds = holds_in(holds_file({"package": "a", "max": 1.1}, {"package": "b", "max": "2.x"}))
    assert [(hold.package, hold.max) for hold in holds.active] == [("b", "2")]
    assert "hold 1" in holds.warning
    assert "put it in quotes" in holds.warning


def test_a_holds_file_that_is_no_json_is_named():
    known, brief = rule_on(TILDE | {".dependency-holds.json": '{"holds": ['}, RELEASES)
    assert known.holds_warning.startswith(".dependency-holds.json")
    assert brief.apply[0].new == "1.2.0"


def test_a_holds_file_saved_on_windows_still_holds():
    text = json.dumps({"Holds": [{"Package": " a ", "Max": "1.0 "}]}, indent=1)
    saved = text.replace("\n", "\r\n").encode("utf-8-sig")
    assert rule_on(TILDE | {".dependency-holds.json": saved}, RELEASES)[1].apply[0].new == "1.0.2"
