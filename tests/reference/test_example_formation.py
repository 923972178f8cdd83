"""The formation in docs/architecture.md, added to a copy of the engine just as the page says."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SECTION = (ROOT / "docs/architecture.md").read_text().partition("## Adding a formation")[2]


def fenced(language):
    return re.search(f"```{language}\n(.*?)```", SECTION, re.DOTALL)[1]


@pytest.fixture
def with_the_example(tmp_path):
    formations = shutil.copytree(ROOT / "engine", tmp_path / "source/engine") / "formations"
    (formations / "licence").mkdir()
    (formations / "licence/__init__.py").touch()
    (formations / "licence/formation.py").write_text(fenced("python"))
    catalog = formations / "catalog.py"
    listed = "from engine.formations.licence.formation import LICENCE\nFORMATIONS = (LICENCE,"
    catalog.write_text(catalog.read_text().replace("FORMATIONS = (", listed))
    return {"PYTHONPATH": str(tmp_path / "source")}


@pytest.mark.parametrize(
    ("agent", "code", "ending", "runs", "subjects"),
    [
        ("echo MIT > LICENSE", 0, "landed", 1, ["Add a licence", "Start"]),
        ("echo MIT >> LICENSE; touch broken", 3, "preserved", 2, ["Start"]),
    ],
)
def test_it_runs_as_written(world, with_the_example, agent, code, ending, runs, subjects):
    repo = world.project("app")
    world.agent(agent)
    _, *arguments = fenced("sh").split()

    world.foundry(*arguments, env=with_the_example, code=code)

    assert [it["payload"]["ending"] for it in world.events("licence_completed")] == [ending]
    assert (world.calls(), repo.subjects()) == (["execution"] * runs, subjects)
