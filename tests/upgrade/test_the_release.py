"""The other tests here prove nothing unless they run the release first, and then today's code."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.upgrade.upgrading import RELEASE, ROOT

pytestmark = pytest.mark.upgrade

PACKAGES = ("engine", "foundry_tui", "stores")


def output_of(*command, cwd=ROOT):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def imported_from(python):
    script = f"for it in {PACKAGES}: print(__import__(it).__path__[0])"
    [folder] = {Path(it).parent for it in output_of(python, "-P", "-c", script).splitlines()}
    return folder


def test_the_release_imports_the_very_files_of_its_commit():
    commit = (ROOT / "tests/released/commit").read_text().strip()
    listed = [
        it.split() for it in output_of("git", "ls-tree", "-r", commit, *PACKAGES).splitlines()
    ]
    committed = {path: blob for _, _, blob, path in listed}
    folder = imported_from(RELEASE / "bin/python")

    installed = output_of("git", "hash-object", "--no-filters", *committed, cwd=folder).split()

    assert folder.is_relative_to(RELEASE)
    assert dict(zip(committed, installed, strict=True)) == committed


def test_today_imports_the_working_tree():
    assert imported_from(sys.executable) == ROOT
