import pytest

from engine.formations.shipping.releases.versions import Bump, bumped, chosen, objection
from engine.gateways.git.tagging import highest_first


@pytest.mark.parametrize(
    ("previous", "bump", "tag"),
    [
        ("v1.2.9", Bump.PATCH, "v1.2.10"),
        ("0.9.3", Bump.MINOR, "0.10.0"),
        ("v0.9.3", Bump.MAJOR, "v1.0.0"),
        ("v1.2.3", None, None),
        (None, Bump.PATCH, None),
    ],
)
def test_a_bump_keeps_the_projects_prefix(previous, bump, tag):
    assert bumped(previous, bump) == tag


def test_versions_sort_by_number_and_leave_out_other_tags():
    tags = ["v1.9.0", "v2.0.0-rc.1", "1.10.0", "nightly"]

    assert highest_first(tags) == ["1.10.0", "v1.9.0"]


@pytest.mark.parametrize(
    ("answer", "tag"),
    [
        ("Bumped from\nv1.2.3\nto\n\nv1.3.0\r\n", "v1.3.0"),
        ("**Tag:** `v2.0.0-rc.1`", "v2.0.0-rc.1"),
        ("app/v1.3.0.\nThat is all.", "app/v1.3.0"),
        ("v1.3.0\nNone", None),
        ("I updated 1.2.3 to v1.3.0 in two files.", "v1.2.4"),
        ("--force-1.2", "v1.2.4"),
        ("Left undone: none", "v1.2.4"),
        ("v1.3.0\nPython: 3.11", "v1.3.0"),
    ],
)
def test_the_tag_is_read_from_a_line_of_its_own(answer, tag):
    assert chosen(answer, "v1.2.4", changed=True) == tag


def test_a_version_never_goes_back():
    assert "not later than v1.10.0" in objection("v1.9.0", "v1.10.0", None)
    assert objection("v2.0.0-rc.1", "v1.10.0", None) is None
