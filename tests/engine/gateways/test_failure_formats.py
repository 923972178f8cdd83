"""The files in `failure_output` are what the real tools printed for a small, broken project."""

import tracemalloc
from itertools import chain
from pathlib import Path

import pytest

from engine.gateways.failure_formats import MOST_DETAIL, MOST_FAILURES, find_failures

NULL = "Cannot read properties of null"
CART = "tests/test_cart.py"
EXPECTED = {
    "pytest": [
        ("test_saved", CART, "OSError: no database"),
        ("test_total", CART, "+  where 4 = total([1, 2])"),
        ("test_label[a - b]", CART, "KeyError: 'a - b'"),
        ("TestCart.test_empty", CART, "AssertionError: 1 != 0"),
        ("TestCart.test_raises", CART, "KeyError: 'sku'"),
    ],
    "pytest-collect": [("test_broken.py", "test_broken.py", "No module named 'nowhere'")],
    "unittest": [("test_raises", CART, "KeyError: 'sku'"), ("test_empty", CART, "1 != 0")],
    "jest": [
        ("cart \u203a adds up", "t/cart.test.js", "Received: 4"),
        ("cart \u203a throws", "t/cart.test.js", NULL),
        ("Test suite failed to run", "t/broken.test.js", "Cannot find module './nowhere'"),
    ],
    "vitest": [
        ("t/broken.test.js", "t/broken.test.js", "Cannot find module './nowhere'"),
        ("cart > adds up", "t/cart.test.js", "expected 4 to be 3"),
        ("cart > throws", "t/cart.test.js", NULL),
    ],
    "node-spec": [("adds up", "n.test.mjs", "4 == 3"), ("throws", "n.test.mjs", NULL)],
    "node-tap": [("adds up", "n.test.mjs", "4 == 3"), ("throws", "n.test.mjs", NULL)],
    "go": [
        ("TestTotal", "cart_test.go", "got 4, want 3"),
        ("TestTable/empty_cart", "cart_test.go", "got 1, want 0"),
        ("TestPanics", "cart/cart_test.go", "assignment to entry in nil map"),
    ],
    "go-verbose": [
        ("TestTotal", "cart_test.go", "got 4, want 3"),
        ("TestTable/empty_cart", "cart_test.go", "got 1, want 0"),
    ],
    "go-build": [(None, "cart/cart_test.go", "7:23: undefined: y"), (None, None, "[build failed]")],
    "cargo": [
        ("tests::adds_up", "src/lib.rs", "left: 4"),
        ("tests::throws", "src/lib.rs", "on a `None` value"),
    ],
    "rustc": [(None, "src/lib.rs", "expected `u8`, found `&str`")],
    "gcc": [(None, "a.c", "undeclared")],
    "tsc": [(None, "a.ts", "TS2322")],
    "tsc-pretty": [(None, "a.ts", "a.ts:1:7 - error TS2322")],
    "mypy": [(None, "bad.py", "bad.py:3: error: Incompatible return")],
    "ruff": [(None, "bad.py", "I001"), (None, "bad.py", "`os` imported but unused")],
    "eslint": [(None, "b.js", "b.js:1:7  error  'b' is assigned")],
}


def printed_by(tool):
    path = Path(__file__).with_name("failure_output") / f"{tool}.txt"
    return path.read_text(encoding="utf-8").split("\n")


def noise(count):
    return (f"worker {number} is shutting down" for number in range(count))


@pytest.mark.parametrize("dress", ["{}", "\x1b[1;31m{}\x1b[0m\r\n", "50%\r\x1b[K{}"])
@pytest.mark.parametrize("tool", EXPECTED)
def test_each_failure_is_found_once_with_its_file_and_error(tool, dress):
    lines = chain(noise(100), map(dress.format, printed_by(tool)), noise(300))
    found, left_out = find_failures([lines], "/shop")
    assert [(it.test, it.file) for it in found] == [each[:2] for each in EXPECTED[tool]]
    for failure, (_, _, error) in zip(found, EXPECTED[tool], strict=True):
        assert error in failure.detail
        assert "\x1b" not in failure.detail
    assert not left_out


def test_tests_of_one_name_in_two_files_stay_apart():
    def report(file, error):
        return ["____ test_it ____", f"E   {error}", "", f"{file}:2: AssertionError"]

    lines = [*report("a.py", "assert 1"), *report("b.py", "assert 2"), "==== summary ===="]
    lines += ["FAILED a.py::test_it - assert 1", "FAILED b.py::test_it - assert 2"]
    found, _ = find_failures([lines])
    assert [(it.file, it.gist) for it in found] == [("a.py", "assert 1"), ("b.py", "assert 2")]


def test_an_unknown_command_gives_its_suspect_lines_with_context_despite_a_flood():
    flood = (f"ERROR could not reach the cache, try {number}" for number in range(2000))
    lines = chain(flood, noise(9), ["checking totals", "FAIL: 4 is not 3", "in row 7"], noise(999))
    found, _ = find_failures([lines])
    assert len(found) == 2
    assert "checking totals\nFAIL: 4 is not 3\nin row 7" in found[1].detail


def test_output_with_nothing_wrong_in_it_gives_nothing():
    assert find_failures([noise(10), ["ok 1 - adds up", "not ok 2 # TODO later"]]) == ([], 0)


def test_what_is_kept_is_bounded_however_much_fails():
    def lines():
        for number in range(200):
            yield f"--- FAIL: Test{number} (0.00s)"
            yield from (f"    x_test.go:{line}: {'wrong ' * 100}" for line in range(100))

    tracemalloc.start()
    found, left_out = find_failures([lines()])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(found), left_out) == (MOST_FAILURES, 200 - MOST_FAILURES)
    assert sum(len(it.detail) for it in found) < 2 * MOST_DETAIL
    assert all("wrong" in it.detail for it in found)
    assert peak < 2 << 20
