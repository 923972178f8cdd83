"""Sorting failures, from the output of real tools."""

import pytest

from engine.formations.upkeep.triage.classification import classify_gate, classify_interruption
from engine.formations.upkeep.triage.failures import Failure, triage
from engine.formations.upkeep.triage.payloads import FailureClass
from stores.work.runs import GateResult

PYTEST_QUOTING_FAULTS = """\
=================================== FAILURES ===================================
____________________________________ test_a ____________________________________

    def test_a():
        msg = "No space left on device"
>       assert msg == "sh: 1: x: command not found"
E       AssertionError: assert 'No space left on device' == 'sh: 1: x: command not found'
E         - sh: 1: x: command not found
E         + No space left on device

test_a.py:3: AssertionError
=========================== short test summary info ============================
FAILED test_a.py::test_a - AssertionError: assert 'No space left on device' =...
1 failed in 0.04s"""
PYTEST_ON_A_FULL_DISK = """\
=================================== FAILURES ===================================
>       path.write_text(report)
E       OSError: [Errno 28] No space left on device
FAILED tests/test_report.py::test_saves - OSError: [Errno 28] No space left on device"""
PYTEST_REFUSED = """\
E   ConnectionRefusedError: [Errno 111] Connection refused
FAILED tests/test_server.py::test_listens - ConnectionRefusedError"""
PYTEST_COLLECTING = """\
__________________________ ERROR collecting test_b.py __________________________
ImportError while importing test module '/src/test_b.py'.
E   ModuleNotFoundError: No module named 'missing_mod'"""
CARGO_TEST_AFTER_A_RETRY = """\
test parses ... FAILED
test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out
--- stderr ---
warning: spurious network error (3 tries remaining): [6] Couldn't resolve host name
error: test failed, to rerun pass `--bin c`"""
CLIPPY = """\
error: length comparison to zero
 --> src/main.rs:1:29
  = note: `-D clippy::len-zero` implied by `-D warnings`
error: could not compile `c` (bin "c") due to 1 previous error"""
RUSTC = "error[E0425]: cannot find value `x` in this scope\nerror: could not compile `c`"
RUSTSEC = "Crate:     rsa\nVersion:   0.9.10\nID:        RUSTSEC-2023-0071\nSolution:  "
NPM_AUDIT = "# npm audit report\n\nminimist  <1.2.6\nSeverity: critical\n"
NPM_FORCE = """\
fix available via `npm audit fix --force`
Will install vite@8.1.3, which is a breaking change"""
NPM_OUTDATED = "Package  Current  Wanted  Latest  Location  Depended by\n"
PIP_AUDIT = """\
Name  Version ID             Fix Versions
----- ------- -------------- ------------
flask 0.5     PYSEC-2019-179 1.0
"""
MIX_AUDIT = "Name: sweet_xml\nVersion: 0.6.6\nFirst patched versions: {}\n\nVulnerabilities found!"
MIX_TEST = "  1) test adds (AppTest)\n     Assertion with == failed\n\n3 tests, 1 failure"
GRADLE_TEST = "ParserTest > readsEmpty() FAILED\n\n3 tests completed, 1 failed"
GRADLE_OFFLINE = """\
> Could not resolve all files for configuration ':compileClasspath'.
      > Could not GET 'https://repo.example.com/a/b.pom'."""
RUFF_FIXABLE = "a.py:1:8: F401 [*] `os` imported but unused\n[*] 1 fixable with `--fix`."

CASES = {
    "test_breakage": [
        ("pytest", PYTEST_QUOTING_FAULTS),
        ("pytest", PYTEST_REFUSED),
        ("python -m unittest", "FAIL: test_a (test_x.T.test_a)\n\nFAILED (failures=1)"),
        ("cargo test", CARGO_TEST_AFTER_A_RETRY),
        ("make check", " FAIL  src/a.test.js\nTests:       1 failed, 4 passed, 5 total"),
        ("make check", MIX_TEST),
        ("./gradlew check", GRADLE_TEST),
        ("go test ./...", "--- FAIL: TestParse (0.00s)\nFAIL"),
        ("npm test", "--- the command timed out after 600 s ---"),
    ],
    "compile_and_static_analysis_code_error": [
        ("pytest", PYTEST_COLLECTING),
        ("mypy .", 'b.py:2: error: Name "nope" is not defined  [name-defined]'),
        ("ruff check .", f"b.py:2:12: F821 Undefined name `nope`\n{RUFF_FIXABLE}"),
        ("ruff check .", "C901 `main` is too complex (14 > 10)\nFound 1 error."),
        ("cargo test", RUSTC),
        ("npm test", "a.ts(1,7): error TS2322: Type 'string' is not assignable to type 'number'."),
        ("mix test", "== Compilation error in file lib/app.ex ==\n** (CompileError) lib/app.ex"),
        ("./gradlew test", "e: file:///src/Main.kt:3:5 Unresolved reference 'x'."),
        ("./gradlew test", "/src/App.java:4: error: cannot find symbol"),
        ("test ! -e broken", ""),
    ],
    "format_and_lint_drift": [
        ("ruff check .", RUFF_FIXABLE, "ruff check --fix ."),
        ("ruff format --check", "1 file would be reformatted", "ruff format ."),
        ("black --check .", "would reformat a.py\n1 file would be reformatted.", "black ."),
        ("cargo fmt --check", "Diff in /c/src/main.rs:1:\n\x1b[31m-fn main(){}", "cargo fmt"),
        ("cargo clippy", CLIPPY, "cargo clippy --fix --allow-dirty"),
        (
            "npm run lint",
            "[\x1b[33mwarn\x1b[39m] Code style issues found",
            "npx prettier --write .",
        ),
        ("mix format", "** (Mix) mix format failed due to --check-formatted.", "mix format"),
    ],
    "vuln_with_fix": [
        ("cargo audit", f"{RUSTSEC}Upgrade to >=0.9.11", "cargo update"),
        ("npm audit", f"{NPM_AUDIT}fix available via `npm audit fix`", "npm audit fix"),
        ("pip-audit", PIP_AUDIT, "pip-audit --fix"),
        ("mix deps.audit", MIX_AUDIT.format("0.7.0"), "mix deps.update --all"),
    ],
    "vuln_no_fix": [
        ("cargo audit", f"{RUSTSEC}Upgrade to >=1\n\n{RUSTSEC}No fixed upgrade is available!"),
        ("npm audit", f"{NPM_AUDIT}No fix available"),
        ("pip-audit", f"{PIP_AUDIT}py    1.11.0  PYSEC-2022-42969\r\n"),
        ("mix deps.audit", MIX_AUDIT.format("NONE")),
        ("yarn audit", "3 vulnerabilities found - Packages audited: 410"),
    ],
    "routine_dependency_bump": [
        (
            "npm outdated",
            f"{NPM_OUTDATED}glob  5.0.1  5.1.0  5.1.0  node_modules/glob",
            "npm update",
        ),
        ("mix hex.outdated", "plug  1.14.0  1.15.3  Update possible", "mix deps.update --all"),
        ("uv lock --check", "error: The lockfile at `uv.lock` needs to be updated", "uv lock"),
    ],
    "dependency_major_bump_or_constraint_relax": [
        ("npm audit", NPM_AUDIT + NPM_FORCE),
        ("npm outdated", f"{NPM_OUTDATED}a  1.0.0  1.1.0  1.1.0\nglob  5.0.1  5.0.1  6.0.1"),
        ("mix hex.outdated", "req  0.4.1  0.5.0  Update not possible"),
        ("npm ci", "npm error ERESOLVE unable to resolve dependency tree"),
        ("cargo build", "error: failed to select a version for `serde`."),
    ],
    "gate_infra_misconfig": [
        ("ruff check", "/bin/sh: 1: ruff: not found"),
        ("python -m pytest", "/usr/bin/python3: No module named pytest"),
        ("pytest --cov=x", "pytest: error: unrecognized arguments: --cov=x"),
        ("cargo audit", "error: no such command: `audit`"),
        ("npm run lint", 'npm error Missing script: "lint"'),
        ("npx eslint .", "ESLint couldn't find an eslint.config.* file."),
        ("mix credo", '** (Mix) The task "credo" could not be found'),
        ("./gradlew detekt", "Task 'detekt' not found in root project 'app'."),
    ],
    "ci_infra_flake": [
        ("pytest", PYTEST_ON_A_FULL_DISK),
        ("cargo test", "error: failed to write `a.rlib`: No space left on device (os error 28)"),
        ("npm test", "FATAL ERROR: Allocation failed - JavaScript heap out of memory"),
        ("npm audit", "npm error code ECONNRESET"),
        ("./gradlew test", GRADLE_OFFLINE),
    ],
}


def diagnosis(command, output, exit_code=1, name="check"):
    return classify_gate(
        GateResult(
            name=name,
            command=command,
            passed=False,
            required=True,
            output=output,
            exit_code=exit_code,
        )
    )


@pytest.mark.parametrize(
    ("expected", "case"),
    [
        pytest.param(expected, case, id=f"{expected}-{case[0]}")
        for expected, cases in CASES.items()
        for case in cases
    ],
)
def test_a_gates_output_decides_its_class_and_its_fix(expected, case):
    command, output, fix = (*case, None)[:3]

    found = diagnosis(command, output)

    assert (found.failure_class, found.fix) == (expected, fix)


def test_the_evidence_is_the_line_that_decided():
    found = diagnosis("pytest", PYTEST_ON_A_FULL_DISK)

    assert found.evidence == "E OSError: [Errno 28] No space left on device"


@pytest.mark.parametrize(
    ("name", "exit_code", "expected"),
    [
        ("lint", 127, FailureClass.MISCONFIG),
        ("tests", 137, FailureClass.INFRA_FLAKE),
        ("gofmt", 1, FailureClass.DRIFT),
        ("format", -1, FailureClass.CODE_ERROR),
        (".hone-gates.json", 1, FailureClass.MISCONFIG),
    ],
)
def test_with_no_output_its_name_and_exit_status_decide(name, exit_code, expected):
    assert diagnosis("./run", "", exit_code, name).failure_class is expected


@pytest.mark.parametrize(
    ("detail", "expected"),
    [
        ("The agent failed: it timed out after 3600 s", FailureClass.AGENT_FAULT),
        ("The setup command failed: npm error code ETIMEDOUT", FailureClass.INFRA_FLAKE),
        ("main and origin/main have diverged in /src/agent-kit.", FailureClass.MISCONFIG),
    ],
)
def test_a_step_that_could_not_finish_is_sorted_too(detail, expected):
    assert classify_interruption(detail).failure_class is expected


def failing(project, output, gate="build", streak=1):
    return Failure(project, gate, diagnosis("make", output), streak)


def test_one_fault_in_three_projects_is_one_incident_whatever_tool_met_it():
    sorted_out = triage(
        [
            failing("a", PYTEST_ON_A_FULL_DISK),
            failing("b", "error: failed to write /b/target/x.rlib: No space left on device"),
            failing("c", "npm error code ENOSPC"),
            failing("c", "npm error code ECONNRESET", gate="audit"),
        ]
    )

    [incident], [isolated] = sorted_out.infra_incidents, sorted_out.verdicts
    assert (incident.signature, incident.projects) == ("no space left on device", ("a", "b", "c"))
    assert (isolated.gate, isolated.decision) == ("audit", "suppress_infra")
    assert (sorted_out.total_failures, sorted_out.suppressed_count) == (4, 4)


def test_paths_and_numbers_do_not_tell_faults_apart():
    outputs = {name: f"GET /{name}/v/2: Connection reset after {ord(name)}ms" for name in "abc"}

    assert len(triage([failing(*each) for each in outputs.items()]).infra_incidents) == 1


def test_neither_three_gates_of_two_projects_nor_a_shared_bug_is_an_incident():
    flakes = [failing(name, "Killed", gate) for name, gate in ("ax", "ay", "bx")]

    sorted_out = triage([*flakes, *(failing(name, RUSTC) for name in "abc")])

    assert (sorted_out.infra_incidents, sorted_out.investigation_count) == ((), 3)


def test_a_third_failure_running_escalates_and_keeps_its_fix():
    twice, thrice = triage([failing("a", RUFF_FIXABLE, streak=n) for n in (2, 3)]).verdicts

    assert twice.decision == "auto_fixable"
    assert (thrice.to_json()["class"], thrice.decision) == ("chronic_deadlock", "escalate")
    assert thrice.proposed_command == "ruff check --fix ."
