import re
from pathlib import Path

import pytest

from tests.reference.pages import PAGES

ROOT = Path(__file__).parents[2]
DOCS = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_each_reference_page_is_current(path):
    assert path.read_text() == PAGES[path](), "Run `make reference`."


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in DOCS:
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("name", ["README.md", "docs/README.md"])
def test_the_readme_and_the_index_lead_to_every_page(name):
    index = ROOT / name
    linked = {index.parent / it for it in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert [page.name for page in DOCS[1:] if page not in {index, *linked}] == []


def test_every_environment_variable_is_described():
    source = "".join(path.read_text() for path in sources())
    used = set(re.findall(r'"(FOUNDRYD?_[A-Z_]+[A-Z])"', source))
    described = set(re.findall(r"\w+", "".join(page.read_text() for page in DOCS)))
    assert len(used) > 20
    assert used - described == {"FOUNDRY_ALERT_URL"}, (
        "That one passes between Foundry's own processes."
    )


def sources():
    return (
        path for top in ("engine", "stores", "foundry_tui") for path in ROOT.glob(f"{top}/**/*.py")
    )
