"""Placing a reviewer's findings at their lines."""

import pytest

from engine.change.stages.review import _Answer
from engine.control.work.findings import Review, placed

PATHS = ["src/app.py", "src/util.py", "tests/util.py", "my café.txt", "app.py.bak", "a.py"]


def found(**answer):
    verdict = _Answer.model_validate(
        {"verdict": "defect", "diagnosis": "Bad."} | answer
    ).as_verdict()
    review = answer.get("summary", "")
    reviewed = Review(review=review, **dict(verdict))
    return [(it.file, it.line, it.text) for it in placed(reviewed, PATHS)]


@pytest.mark.parametrize(
    ("words", "places"),
    [
        ("src/app.py:4 drops it", [("src/app.py", 4)]),
        (
            "See `app.py:4-9`, (./a.py:2:7) and b/a.py#L3",
            [("src/app.py", 4), ("a.py", 2), ("a.py", 3)],
        ),
        ("In /work/tree/src/util.py:12", [("src/util.py", 12)]),
        ("In my café.txt:1, and `a.py`, line 8", [("my café.txt", 1), ("a.py", 8)]),
        ("util.py:3 could be either", []),
        ("data.py:3 and lib/a.py:3 are other files, at 10:30 on example.com:443", []),
    ],
)
def test_a_line_that_prose_names_is_placed(words, places):
    assert found(diagnosis=words) == [(*place, words) for place in places]


def test_each_place_gets_its_own_sentences_and_is_not_told_twice():
    assert found(
        diagnosis="Two faults. a.py:1 leaks. It never closes. src/app.py:2 spins.\nThat is all.",
        summary="I read a.py:1 again. Also a.py:9.",
        findings=[{"file": "./src/app.py", "line": 2, "text": "Spins."}],
    ) == [
        ("src/app.py", 2, "Spins."),
        ("a.py", 1, "a.py:1 leaks. It never closes."),
        ("a.py", 9, "Also a.py:9."),
    ]


@pytest.mark.parametrize("odd", [None, "none", 3, ["a.py"], [{"file": "a.py", "line": "top"}]])
def test_findings_of_another_shape_leave_the_verdict_valid(odd):
    assert found(findings=odd) == []
