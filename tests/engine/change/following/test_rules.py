"""What an open pull request calls for, and what is said back."""

from pathlib import Path

import pytest

from engine.change.following import rules
from engine.change.following.answers import answers_to, replies_in
from engine.change.following.rules import NeedsOwner, Revise, next_move
from engine.gateways.forges import CommitCheck, LineComment, Post, Review
from stores import times
from stores.work.change_policy import ChangePolicy
from stores.work.pull_requests import Fault, Followed, OwnersOrder, Unfinished

CHECK = Fault(kind="check", id="head:ci", title="ci failed")
CONFLICT = rules.conflict("head", "main")
COMMENT = Fault(kind="comment", id="7", title="ada commented")
RESUME, LAND = OwnersOrder(), OwnersOrder(lands=True)
SPENT = NeedsOwner("ci failed, and no repair is left")


def left(*faults, head="head"):
    return Unfinished(head=head, keys=tuple(it.key for it in faults), why="a defect", commit="work")


def move(faults, repairs=2, attempts=1, uncounted=0, **followed):
    """A revision as its faults, its uncounted attempts and the work that it goes on from."""
    policy = ChangePolicy(workflow="task", repairs=repairs, retries=3, uncounted=uncounted)
    found = next_move(Followed(url="u", **followed), "head", faults, policy, attempts)
    if isinstance(found, Revise):
        return [*found.faults], found.policy.uncounted, found.resumes and found.resumes.commit
    return found


@pytest.mark.parametrize(
    ("faults", "given", "expected"),
    [
        ([], {}, None),
        ([CHECK, CONFLICT], {}, ([CHECK, CONFLICT], 0, None)),
        ([CHECK], {"attempts": 2}, ([CHECK], 0, None)),
        ([CHECK], {"attempts": 3}, SPENT),
        ([CHECK], {"repairs": 0}, NeedsOwner("ci failed")),
        # A person's review starts the count again, and gives no repair where there are none.
        ([CHECK, COMMENT], {"attempts": 3}, ([CHECK, COMMENT], 2, None)),
        ([CHECK], {"attempts": 4, "uncounted": 2}, ([CHECK], 2, None)),
        ([CHECK], {"attempts": 5, "uncounted": 2}, SPENT),
        ([COMMENT], {"repairs": 0, "attempts": 3}, NeedsOwner("ada commented")),
        # What has been tried is not tried again, even after a push.
        ([CHECK], {"unfinished": left(CHECK)}, NeedsOwner("a defect")),
        ([COMMENT], {"unfinished": left(COMMENT, head="old")}, NeedsOwner("a defect")),
        ([], {"unfinished": left(CHECK)}, None),
        ([], {"unfinished": left()}, NeedsOwner("a defect")),
        ([], {"unfinished": left(head="old")}, None),
        ([CHECK, COMMENT], {"unfinished": left(CHECK)}, ([COMMENT, CHECK], 0, "work")),
        ([COMMENT], {"unfinished": left(CHECK)}, ([COMMENT], 0, None)),
        # The owner's word needs no repair.
        ([CHECK], {"repairs": 0, "order": RESUME}, ([CHECK], 1, None)),
        ([CHECK], {"order": RESUME, "unfinished": left(CHECK)}, ([CHECK], 1, "work")),
        (
            [COMMENT],
            {"order": RESUME, "unfinished": left(COMMENT, head="old")},
            ([COMMENT], 1, None),
        ),
        (
            [CHECK, COMMENT],
            {"order": LAND, "unfinished": left(CHECK, head="old")},
            ([CHECK], 0, "work"),
        ),
    ],
)
def test_the_next_move(faults, given, expected):
    assert move(faults, **given) == expected


def check(state, name="ci"):
    return CommitCheck(id=state, name=name, state=state)


@pytest.mark.parametrize(
    ("states", "green"),
    [("", False), ("neutral", False), ("success neutral", True), ("success pending", False)],
)
def test_green_takes_a_pass_and_nothing_left_to_come(states, green):
    assert rules.is_green([*map(check, states.split())]) is green


def test_only_a_failure_of_someone_elses_check_is_a_fault():
    checks = [check("failure"), check("neutral", "b"), check("failure", "foundry/review")]
    assert [it.key for it in rules.failed_checks("head", checks)] == ["check:head:ci"]


def test_a_request_for_changes_stands_until_its_author_approves():
    said = [
        ("ada", "changes_requested"),
        ("bo", "changes_requested"),
        ("bo", "commented"),
        ("ada", "approved"),
        ("cy", "dismissed"),
    ]
    reviews = [
        Review(id=n, author=who, verdict=verdict, body="", created_at=times.now())
        for n, (who, verdict) in enumerate(said)
    ]
    assert [it.id for it in rules.standing_requests(reviews)] == [1]


def test_a_comment_is_open_unless_it_is_resolved_or_foundrys_own():
    own = Post("key", "Done.").body
    quoted = "\n".join(f"> {line}" for line in own.splitlines())
    said = [("Why?", False), ("Typo", True), (own, False), (f"No.\n{quoted}", False)]
    comments = [
        LineComment(
            id=n,
            author="ada",
            body=body,
            resolved=done,
            path="a",
            thread="t",
            created_at=times.now(),
        )
        for n, (body, done) in enumerate(said)
    ]
    assert [it.id for it in rules.open_comments(comments)] == [0, 3]


def test_only_what_an_agent_marks_as_a_reply_is_said():
    accounts = [
        "Reply 1: First try.\nReply 9: To nobody.",
        "$ make\nboom\r\n- **Reply 1:** See /work-tree/a.py, @ada.\r\nI said Reply 2: no.",
    ]
    replies = replies_in(accounts, [COMMENT, CHECK])

    said = answers_to([COMMENT, CHECK], replies, "abc", Path("/work-tree"))

    assert [it.text for it in said] == [
        "See a.py, @\N{ZERO WIDTH SPACE}ada.\n\nFoundry pushed abc.",
        "Foundry pushed abc.",
    ]
