"""The demo's projects: small, real, and each with a test suite for a gate."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

PROJECTS = {
    "parcel-cli": {
        "README.md": "Imports parcel records from a carrier's export file, one record to a line.",
        "importer.py": '''\
def read_records(text):
    """Each line is `tracking number,weight in grams`."""
    records = []
    for line in text.splitlines():
        if not line:
            break
        number, weight = line.split(",")
        records.append((number, int(weight)))
    return records
''',
        "test_importer.py": """\
import unittest

from importer import read_records


class ReadRecords(unittest.TestCase):
    def test_reads_each_line(self):
        self.assertEqual(read_records("A1,200\\nB2,350"), [("A1", 200), ("B2", 350)])
""",
    },
    "config-kit": {
        "README.md": "Reads application settings from the `key = value` files of its 1.x format.",
        "config.py": """\
def load(text):
    pairs = (line.split("=", 1) for line in text.splitlines() if line.strip())
    return {key.strip(): value.strip() for key, value in pairs}
""",
        "test_config.py": """\
import unittest

from config import load


class Load(unittest.TestCase):
    def test_reads_pairs(self):
        self.assertEqual(load("port = 80"), {"port": "80"})
""",
    },
    "portal": {
        "README.md": "Renders the line that tells a customer where their delivery has got to.",
        "status.py": """\
def describe(delivery):
    return "Delayed" if delivery["late"] else "On time"
""",
        "test_status.py": """\
import unittest

from status import describe


class Describe(unittest.TestCase):
    def test_on_time(self):
        self.assertEqual(describe({"late": False}), "On time")
""",
    },
    "depot": {
        "README.md": "Turns a sender's booking into the record that the label printer is sent.",
        "booking.py": """\
def record(booking):
    return {"to": booking["to"]}
""",
        "test_booking.py": """\
import unittest

from booking import record


class Record(unittest.TestCase):
    def test_address(self):
        self.assertEqual(record({"to": "Oslo"})["to"], "Oslo")
""",
    },
    "labels": {
        "README.md": "Prints the label of a parcel from the record that the depot sends it.",
        "label.py": """\
def text(record):
    return record["to"]
""",
        "test_label.py": """\
import unittest

from label import text


class Text(unittest.TestCase):
    def test_address(self):
        self.assertEqual(text({"to": "Oslo"}), "Oslo")
""",
        "with_depot.sh": f"{shlex.quote(sys.executable)} labels/with_depot.py\n",
        "with_depot.py": """\
import sys

sys.path.append("depot")

from booking import record
from label import text

printed = text(record({"to": "Oslo", "fragile": True}))
sys.exit(None if "FRAGILE" in printed else f"a fragile parcel's label says only: {printed}")
""",
    },
}
_NOTE = "A throwaway project that `foundry demo` made, and deletes when it ends."


def create(name: str, folder: Path) -> Path:
    """A checkout, with a bare repository beside it as its origin."""
    checkout, origin = folder / name, folder / f"{name}.git"
    python = shlex.quote(sys.executable)
    gates = [
        {"name": "compile", "command": f"{python} -m compileall -q .", "required": True},
        {"name": "test", "command": f"{python} -m unittest", "required": True},
    ]
    files = PROJECTS[name] | {
        "README.md": f"# {name}\n\n{PROJECTS[name]['README.md']}\n\n{_NOTE}\n",
        ".gitignore": "__pycache__/\n",
        ".hone-gates.json": json.dumps({"gates": gates}, indent=2) + "\n",
    }
    checkout.mkdir(parents=True)
    for path, content in files.items():
        (checkout / path).write_text(content)
    for command in (
        ["init", "--bare", str(origin)],
        ["init", "--initial-branch=main"],
        ["config", "user.name", "Foundry demo"],
        ["config", "user.email", "demo@example.com"],
        ["add", "."],
        ["commit", "--message=Start the project"],
        ["remote", "add", "origin", str(origin)],
        ["push", "origin", "main"],
    ):
        subprocess.run(["git", *command], cwd=checkout, check=True, capture_output=True)
    return checkout
