import shlex
import sys

import pytest

from engine.change.gate_report import gate_report
from stores.work.runs import GateResult, Run

TESTS = """\
import unittest

class Cart(unittest.TestCase):
    def test_total(self):
        self.assertEqual(1 + 3, 3)
"""
FAILURE = "--- FAIL: TestTotal (0.00s)\n    cart_test.go:3: got 4, want 3\nFAIL\n"


def released(output, logs=()):
    fields = {"name": "test", "command": "go test", "passed": False, "required": True}
    return GateResult(**fields, exit_code=1, output=output, logs=tuple(map(str, logs)))


@pytest.mark.parametrize("stream", [1, 2])
def test_a_failure_is_found_before_fifty_thousand_lines_of_noise(world, stream):
    script = f"{shlex.quote(sys.executable)} -m unittest; code=$?; seq 50000; exit $code"
    gate = {"name": "test", "command": f"({script}) >&{stream} 2>&{stream}", "required": True}
    world.project("app", {"test_cart.py": TESTS}, gates=[gate])
    item = world.task(code=None)["id"]

    shown = world.foundry("queue", "show", item).out
    assert "test_total (test_cart.py): AssertionError: 4 != 3" in shown
    [body] = world.query("SELECT body FROM runs")
    report = gate_report(Run.model_validate_json(body).gates)
    assert "FAILED test_total (test_cart.py)\nTraceback" in report
    assert len(report) < 3000
    with open(report.rpartition("Its full output is in ")[2]) as log:
        assert len(log.readlines()) > 50_000


def test_a_result_that_the_release_stored_is_read_from_its_log(tmp_path):
    log, empty = tmp_path / "test.stdout.log", tmp_path / "test.stderr.log"
    log.write_bytes(FAILURE.encode() + b"noise \xff\n" * 1000)
    empty.touch()
    report = gate_report([released("noise", [log, empty])])
    assert "FAILED TestTotal (cart_test.go)\ncart_test.go:3: got 4, want 3" in report
    assert report.endswith(f"Its full output is in {log}")


def test_once_its_log_is_pruned_it_is_read_from_its_output(tmp_path):
    report = gate_report([released(FAILURE, [tmp_path / "pruned.log"])])
    assert "FAILED TestTotal" in report
    assert "pruned.log" not in report


def test_output_that_names_no_failure_is_given_as_it_is():
    assert gate_report([released("no luck")]) == "The gate test (`go test`) exited 1:\n\nno luck"
