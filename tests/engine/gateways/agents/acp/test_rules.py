"""What an agent is allowed, and what its errors mean."""

import pytest

from engine.gateways.agents.acp.failures import failure_of_error
from engine.gateways.agents.acp.order import Rights

KINDS = ["read", "search", "think", "fetch", "execute", "edit", "delete", "move", "other", None]
READING = ["read", "search", "think"]


@pytest.mark.parametrize(
    ("rights", "allowed"),
    [
        (Rights(), READING),
        (Rights(network=True), [*READING, "fetch"]),
        (Rights(commands=True), [*READING, "execute"]),
        (Rights(edits=True, commands=True, network=True), KINDS),
    ],
)
def test_each_kind_of_tool_needs_its_right(rights, allowed):
    assert [kind for kind in KINDS if rights.why_not(kind, []) is None] == allowed


@pytest.mark.parametrize(
    ("name", "allowed"),
    [
        ("work/new/file", True),
        ("alias/file", True),
        ("work/.gitignore", True),
        ("work/.git", False),
        ("work/../file", False),
        ("work-too/file", False),
        ("work/way-out/file", False),
        ("work/\0", False),
    ],
)
def test_an_edit_must_really_be_within_its_folders(tmp_path, name, allowed):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/way-out").symlink_to(tmp_path)
    (tmp_path / "alias").symlink_to(tmp_path / "work")
    rights, paths = Rights(edits=True, folders=(tmp_path / "alias",)), [tmp_path / name]

    assert (rights.why_not("edit", paths) is None) == allowed
    assert rights.why_not("read", paths) is rights.but(folders=None).why_not("edit", paths) is None


@pytest.mark.parametrize(
    ("code", "message", "data", "kind"),
    [
        (-32000, "Authentication required", None, "auth"),
        (-32003, "Quota exceeded", None, "usage_limit"),
        (-32004, "Busy", None, "server"),
        (-32603, "Internal error: invalid x-api-key", {"errorName": "APIError"}, "auth"),
        (-32603, "Internal error: Your credit balance is too low", None, "billing"),
        (-32603, "Internal error", {"details": "rate_limit_error"}, "rate_limit"),
        (-32603, "Internal error: prompt is too long: 210000 tokens", None, "token_limit"),
        (-32603, "Internal error: API Error: 503 upstream", None, "server"),
        (-32603, "Internal error", {"statusCode": 402}, "billing"),
        (-32603, "Internal error: status 404", None, "fault"),
        (-32603, "Internal error: line 429 of a.py", None, "fault"),
        ([], "Odd", None, "fault"),
    ],
)
def test_an_error_is_known_by_its_code_or_else_its_words(code, message, data, kind):
    assert failure_of_error(code, message, data).kind == kind
