"""Whose words on an issue count."""

from datetime import UTC, datetime, timedelta

import pytest

from engine.formations.issues import rules
from engine.gateways.forges import Comment, IssueHistory, Labelling, Post
from stores.work.items import Question

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
BEFORE, AFTER = NOON - timedelta(seconds=1), NOON + timedelta(seconds=1)
LABELLED = Labelling(label="Foundry", user="writer", at=NOON)
ASKED = Post("asked", "Which?")


def comment(author, body="Words", at=BEFORE, edited=None):
    return Comment(id=1, author=author, body=body, created_at=at, edited_at=edited)


@pytest.mark.parametrize(
    ("later", "user"),
    [
        ([], "writer"),
        ([LABELLED.but(label="bug", user="reader")], "writer"),
        ([LABELLED.but(added=False)], None),
        ([LABELLED.but(added=False), LABELLED.but(user="reader")], "reader"),
    ],
)
def test_only_the_last_labelling_counts(later, user):
    found = rules.labelling_of(IssueHistory(author="a", labellings=(LABELLED, *later)), "foundry")
    assert (found and found.user) == user


@pytest.mark.parametrize(
    ("author", "edited", "known", "changed"),
    [
        ("reader", None, True, False),
        ("reader", BEFORE, True, False),
        ("reader", AFTER, True, True),
        ("writer", AFTER, True, True),
        ("reader", AFTER, False, True),
        ("writer", AFTER, False, False),
    ],
)
def test_nobody_can_change_what_was_labelled(author, edited, known, changed):
    history = IssueHistory(
        author=author, labellings=(LABELLED,), edited_at=edited, edits_are_known=known
    )
    assert rules.changed_since(history, LABELLED, {"writer"}) == changed


@pytest.mark.parametrize(
    ("said", "counts"),
    [
        (comment("writer"), True),
        (comment("writer", at=AFTER), True),
        (comment("writer", ASKED.body), False),
        (comment("writer", edited=AFTER), False),
        (comment("reporter", edited=BEFORE), True),
        (comment("reporter", at=NOON), False),
        (comment("reporter", at=AFTER), False),
        (comment("reporter", edited=AFTER), False),
        (comment("reader"), False),
    ],
)
def test_which_comments_reach_the_agent(said, counts):
    assert rules.comments_that_count([said], "reporter", LABELLED, {"writer"}) == [said] * counts


def test_a_reply_follows_foundrys_own_question_and_says_something():
    reply = comment("writer", "> Which?\r\n\r\n2.")
    thread = [
        comment("reader", ASKED.body),
        comment("writer", "Too early"),
        comment("Bot", ASKED.body),
        comment("bot", Post("other", "Foundry's own").body),
        comment("writer", "> Only a quotation"),
        reply,
    ]
    assert rules.replies_to(ASKED.marker, "bot", thread) == [reply]
    assert rules.replies_to(ASKED.marker, "bot", thread[:2]) == []
    question = Question(text="Which?", options=("Keep", "Drop"), session_id="", asked_at=NOON)
    picked = [rules.option_picked(question, it) for it in (reply, comment("writer", "3"))]
    assert picked == ["Drop", None]
