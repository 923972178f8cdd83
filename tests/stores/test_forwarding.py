"""Old import paths lead to the very objects that today's paths do."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

from stores import forwarding


def test_every_line_of_the_table_leads_to_what_it_names():
    lines = Path(forwarding.__file__).with_suffix(".txt").read_text().splitlines()
    rows = dict(line.split() for line in lines if line and not line.startswith("#"))
    assert rows
    for old, new in rows.items():
        if ":" in old:
            assert resolve_name(old) is resolve_name(new), old
            continue
        for name, value in vars(import_module(new)).items():
            if getattr(value, "__module__", None) == new and f"{old}:{name}" not in rows:
                assert getattr(import_module(old), name) is value, f"{old}:{name}"


@pytest.mark.parametrize(
    "script",
    [
        "import stores.work_item; old = stores.work_item.WorkItem",
        "from stores import work_item; old = work_item.WorkItem",
        "from stores.work_item import WorkItem as old",
        "from stores.work_item import *; old = WorkItem",
        "from engine.control import queue; old = queue.WorkItem",
    ],
)
def test_an_old_path_works_as_the_first_import_of_a_script(script):
    check = "from stores.work.items import WorkItem; assert old is WorkItem"
    subprocess.run([sys.executable, "-c", f"{script}; {check}"], check=True)


def test_a_module_that_became_a_package_keeps_its_names_and_stays_light():
    script = (
        "import sys, engine.control.projects as old;"
        "assert 'engine.control.projects.registry' not in sys.modules;"
        "assert old.add_project is old.registry.add_project"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_what_never_existed_is_still_an_error():
    with pytest.raises(ModuleNotFoundError):
        import_module("engine.control.nothing")
    for module in ("engine.control.projects", "stores.firings"):
        assert not hasattr(import_module(module), "nothing")
