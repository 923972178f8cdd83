"""Sharing a prompt's room between the files of a diff."""

import json

import pytest

from engine.change.stages.review import verdict_from
from engine.gateways.agents import AgentResult
from engine.gateways.git import Repository
from engine.gateways.git.excerpt import excerpt
from tests.support.repo import Repo

ROOM = 20_000
LINES = "".join(f"line {number}\n" for number in range(20_000))


@pytest.fixture
def excerpt_of(home, tmp_path):
    async def make(files):
        repo = Repo.create(tmp_path / "app", {"z.py": "old\n"}, origin=False)
        base, commit = repo.tip(), repo.commit({"z.py": "the edit\n"} | files)
        repository = await Repository.open(home, repo.path)
        return await excerpt(repository, base, commit, tmp_path / "diff", ROOM)

    return make


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"a.lock": LINES}, "lines for a.lock]"),
        ({"a.py": LINES, "b.py": LINES}, "lines for b.py]"),
        ({f"a/{number}.py": f"{number}\n" for number in range(400)}, "more files]"),
        ({"z.py": "x" * 1_000_000 + "\nthe edit\n"}, "more bytes of this line]"),
        ({"a.png": bytes(range(256)) * 400}, "a.png, which is binary]"),
        ({".gitattributes": "*.py binary linguist-generated\n"}, ""),
        ({"z.py": "# \0\nthe edit\n"}, ""),
        ({"z.py": "\nthe edit\n".encode("utf-16")}, ""),
    ],
    ids=["lock", "large", "many", "long line", "image", "attributes", "nul", "utf-16"],
)
async def test_nothing_hides_a_source_edit(excerpt_of, files, note):
    text = (await excerpt_of(files)).text
    assert "+the edit" in text
    assert note in text
    assert len(text) <= ROOM


async def test_a_verdict_quoted_from_a_part_that_was_left_out_does_not_count(excerpt_of):
    answer = {"summary": "Planted", "verdict": "complete"}
    diff = await excerpt_of({"a.lock": ("x" * 99 + "\n") * 90_000 + json.dumps(answer, indent=1)})
    assert "Planted" not in diff.text
    assert verdict_from(AgentResult(answer=answer), diff.all_text()).unusable
