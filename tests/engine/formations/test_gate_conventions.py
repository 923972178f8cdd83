"""The gates and the setup command that a project's files suggest."""

import pytest

from engine.formations.checks.gate_proposal.conventions import by_convention, with_dependencies
from tests.support.repo import Repo

TESTS = {"tests/test_a.py": "import pytest"}
VENV = "python3 -m venv .venv && .venv/bin/pip install -q "


def test_a_src_layout_is_tested_rather_than_an_installed_copy(tmp_path):
    Repo(tmp_path).write(TESTS | {"src/a/__init__.py": ""})
    assert by_convention(tmp_path).gates[0].command == "PYTHONPATH=src python3 -m pytest -q"


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"a/tests/test_a.py": "import pytest"}, ["python3 -m pytest -q"]),
        ({"a/test_a.py": ""}, ["python3 -m unittest discover"]),
        (
            {"src/b/__init__.py": "", "src/b/test_b.py": ""},
            ["PYTHONPATH=src python3 -m unittest discover -s src"],
        ),
        ({"a/tests/test_a.py": ""}, []),
        ({"a/tests/test_a.py": "", "a/tests/__init__.py": ""}, ["python3 -m unittest discover"]),
        ({"a/testing.py": "", "node_modules/c/test_c.py": ""}, []),
    ],
)
def test_tests_are_found_inside_a_package(tmp_path, files, commands):
    Repo(tmp_path).write({"a/__init__.py": ""} | files)
    assert [gate.command for gate in by_convention(tmp_path).gates] == commands


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        ({}, "pytest"),
        ({"requirements.txt": ""}, "-r requirements.txt pytest"),
        ({"setup.py": "", "requirements/tests.txt": ""}, "-e . -r requirements/tests.txt pytest"),
        ({"pyproject.toml": "[project.optional-dependencies]\ntest=[]"}, "-e '.[test]' pytest"),
        ({"pyproject.toml": "[project"}, "pytest"),
        (
            {"pyproject.toml": "[dependency-groups]\ndev=[]"},
            "'pip>=25.1' && .venv/bin/pip install -q --group dev pytest",
        ),
    ],
)
def test_python_dependencies_go_into_a_virtualenv(tmp_path, files, setup):
    Repo(tmp_path).write(TESTS | files)
    proposal = with_dependencies(tmp_path)
    assert proposal.setup_command == VENV + setup
    assert [gate.command for gate in proposal.gates] == [".venv/bin/python -m pytest -q"]


def test_a_makefile_alone_names_nothing_to_install(tmp_path):
    Repo(tmp_path).write({"Makefile": "test:\n\ttrue\n"})
    assert with_dependencies(tmp_path) is None
