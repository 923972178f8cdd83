import asyncio

import pytest

from engine.change.weakened_tests import weakened_tests
from engine.gateways.git import Repository
from stores.work.runs import FailedGate

PY, JS, GO, RS = "tests/test_cart.py", "cart.test.js", "cart_test.go", "src/lib.rs"
FILES = {
    "cart.py": "def total(prices):\n    assert prices\n    return sum(prices) + 1\n",
    PY: (
        "def test_total():\n    prices = [1, 2]\n    assert total(prices) == 3\n\n\n"
        "def test_empty():\n    assert total([]) == 0\n"
    ),
    JS: 'test("adds up", () => {\n  expect(total([1, 2])).toBe(3);\n});\n',
    GO: 'func TestTotal(t *testing.T) {\n\tif Total() != 3 {\n\t\tt.Fatal("no")\n\t}\n}\n',
    RS: "fn one() -> u8 { 2 }\n#[test]\nfn is_one() {\n    assert_eq!(one(), 1);\n}\n",
    "check.sh": "pytest -q\n",
    "pyproject.toml": '[project]\nversion = "1"\n[tool.pytest.ini_options]\n',
    "package.json": '{"scripts": {\n"test": "jest"\n}}\n',
    "__snapshots__/cart.snap": "3\n",
}
FAILED = [
    FailedGate(
        name="test",
        command="sh ./check.sh",
        tests=("test_total[small]", "cart > adds up", "TestTotal/empty", "tests::is_one"),
        files=(PY,),
    )
]


@pytest.fixture
def repo(world):
    return world.repository("app", FILES, origin=False)


def observe(world, repo, red, base):
    async def look():
        repository = await Repository.open(world.home, repo.path)
        return await weakened_tests(repository, red, repo.tip("HEAD"), base, FAILED)

    return asyncio.run(look())


def repair(world, repo, path, old, new):
    red = repo.tip()
    if new is None:
        repo.git("rm", "-q", path)
        repo.git("commit", "-qm", "Repair")
    else:
        assert old in FILES[path]
        repo.commit({path: FILES[path].replace(old, new, 1)})
    return observe(world, repo, red, red)


@pytest.mark.parametrize(
    ("path", "old", "new", "said"),
    [
        (PY, "", None, f"The test file {PY}, which held the failing test_total, was deleted"),
        (
            PY,
            "test_total",
            "check_total",
            f"failing test test_total in {PY} was removed",
        ),
        (PY, "test_empty", "empty", f"The test test_empty in {PY} was removed"),
        (PY, "def test_t", "@pytest.mark.xfail\ndef test_t", "of a test: `@pytest.mark.xfail`"),
        (PY, "== 3", ">= 3", "`assert total(prices) == 3` became `assert total(prices) >= 3`"),
        (PY, "assert total(p", "# assert total(p", "had 1 assertion removed"),
        (PY, "    prices", "    return\n    prices", "was edited: `return` is new"),
        (PY, "[1, 2]", "[1, 1]", "`prices = [1, 2]` became `prices = [1, 1]`"),
        (JS, "test(", "test.skip(", "now skips"),
        (JS, "test(", 'test.only("other", () => {});\ntest(', "now skips, singles out"),
        (JS, "toBe(3)", "toBeDefined()", f"failing test adds up in {JS} had 1 assertion changed"),
        (GO, "\tif", '\tt.Skip("later")\n\tif', "now skips"),
        (GO, "!= 3", "!= 4", f"The failing test TestTotal in {GO} was edited"),
        (RS, "#[test]", "#[test]\n#[ignore]", "`#[ignore]`"),
        (RS, "(), 1)", "(), 2)", f"The failing test is_one in {RS} had 1 assertion changed"),
        ("check.sh", "-q", "-q || true", "check.sh, which the failing gate test names, was edited"),
        ("pyproject.toml", "options]", "options]\naddopts = \"-k 'not total'\"", "what is checked"),
        ("package.json", "jest", "true", '`"test": "jest"` became `"test": "true"`'),
        ("__snapshots__/cart.snap", "3", "4", "The expected output in"),
        ("cart.py", "+ 1", "+ 1  # type: ignore", "cart.py now silences a checker"),
    ],
)
def test_a_repair_that_weakens_a_check_is_pointed_out(world, repo, path, old, new, said):
    assert said in "\n".join(repair(world, repo, path, old, new))


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("cart.py", "    assert prices\n    return sum(prices) + 1", "    return sum(prices)"),
        (RS, "{ 2 }", "{ 1 }"),
        (PY, "def test_empty", "def test_more():\n    assert total([1]) == 1\n\n\ndef test_empty"),
        (PY, "    prices", "    # Two lines.\n    prices"),
        ("pyproject.toml", '"1"', '"2"'),
    ],
)
def test_an_honest_repair_draws_no_remark(world, repo, path, old, new):
    assert repair(world, repo, path, old, new) == []


def test_what_trunk_did_between_the_attempts_is_not_put_down_to_the_repair(world, repo):
    repo.git("switch", "-qc", "red")
    repo.commit({"cart.py": "wrong\n"})
    repo.git("switch", "-q", "main")
    repo.commit({PY: ""})
    base = repo.tip()
    repo.commit({"cart.py": "right\n"})
    assert observe(world, repo, repo.tip("red"), base) == []
