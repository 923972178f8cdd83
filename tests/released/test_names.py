"""Nothing in names.txt may go. docs/reliability.md says what to do when one of these fails."""

import pytest

from tests.released import declared, listing
from tests.released.names import LIST, listed
from tests.released.observed import observed
from tests.released.python_names import is_kept
from tests.released.step_keys import step_keys

FOUND_BY = {
    ("block",): declared.blocks,
    ("setting",): declared.settings,
    ("command",): declared.commands,
    ("mcp",): declared.mcp_tools,
    ("journal", "process"): step_keys,
}
ON_THE_TOUR = ("json", "event", "envelope")


def assert_none(dropped):
    assert not dropped, "\n".join([f"{len(dropped)} released names are gone:", *dropped])


@pytest.mark.parametrize("kinds", FOUND_BY, ids="-".join)
def test_every_declared_name_is_kept(kinds):
    today = set(FOUND_BY[kinds]())
    assert_none([name for name in listed(*kinds) if name not in today])


def test_every_key_of_output_and_events_is_kept(world):
    today = {*observed(world), *declared.events()}
    assert_none([name for name in listed(*ON_THE_TOUR) if name not in today])


def test_every_python_name_is_kept():
    assert_none([name for name in listed("python") if not is_kept(name)])


def test_each_kind_in_the_list_has_its_check():
    checked = {"python", *ON_THE_TOUR, *(kind for kinds in FOUND_BY for kind in kinds)}
    assert {name.split()[0] for name in listing.parse(LIST.read_text())} == checked


def test_a_shared_shape_is_written_once_and_read_back_for_each_use():
    shape = ["id", "path", "stack", "stack go"]
    names = {f"event {it} {key}" for it in ("added", "edited") for key in shape} | {"event idle"}

    text = listing.render(names)

    assert text.splitlines() == [
        "event: idle",
        "event added: id path stack",
        "event added stack: go",
        "event edited = event added",
    ]
    assert listing.parse(text) == names


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("python shutil copy(src,dst)", True),
        ("python shutil copy(src,dst,*,follow_symlinks=)", True),
        ("python shutil copy(source,dst)", False),
        ("python shutil copy(dst,src)", False),
        ("python shutil copy(src)", False),
        ("python shutil copy(src,dst=)", False),
        ("python shutil copy(src,dst,follow_symlinks=)", False),
        ("python shutil copy(src,dst,*,gone=)", False),
        ("python shutil gone", False),
        ("python engine.gone name", False),
        ("python engine.core Outcome summary", True),
        ("python engine.core Outcome gone", False),
        ("python engine.core Gone summary", False),
    ],
)
def test_a_python_name_is_kept_only_if_the_released_use_of_it_works(name, kept):
    assert is_kept(name) == kept
