"""What an agent writes in its question file."""

import pytest

from engine.agents.questions import parse


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("Left?\r\n\r\n  Right?  ", {"Left?": (), "Right?": ()}),
        (
            '{"question": "Which?", "options": ["a", " ", 2]}\nWhy?',
            {"Which?": ("a", "2"), "Why?": ()},
        ),
        ('{\n  "question": "Which?",\n  "options": null\n}\n', {"Which?": ()}),
        ('{"question": "Which?", "options": "ab"}', {"Which?": ()}),
        ('{"question": "Which?', {'{"question": "Which?': ()}),
        ('{"question": " "}', {}),
        ('{"Question": "Which?"}\rWhy?', {"Which?": (), "Why?": ()}),
        ("", {}),
    ],
)
def test_each_line_is_a_question_in_words_or_json(written, asked):
    assert parse(written) == asked
