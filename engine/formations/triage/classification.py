"""Which of the twelve classes a failure belongs to, from what it printed. Pure."""

import re
from typing import NamedTuple

from engine.formations.triage.payloads import FailureClass
from engine.formations.triage.signs import OF_THE_HOST, OF_THE_PROJECT, OF_THE_TOOLING, Sign
from stores.runs import GateResult
from stores.settings.gates import GATES_FILE
from stores.text import one_line

_STYLING = re.compile(r"\x1b(?:\[[\d;?]*[A-Za-z]|\(B)|\r")
_PYTEST_REPORT = re.compile(r"^=+ (?:FAILURES|ERRORS) =+$", re.MULTILINE)
_QUOTED_BY_PYTEST = re.compile(r"^(?:    |>   |E +[-+?] )")
_MERE_MENTION = re.compile(
    r"assert|retrying|^\W*warn|^\s*(?:expected|received|left|right|code)\b|^\s*>?\s*\d+ \|"
    r"|\.\.\. ok$|^\s*[✓✔]",
    re.IGNORECASE,
)
# A row of `npm outdated` or `mix hex.outdated`: the version in use comes first, the latest last.
_OUTDATED = re.compile(r"^\S+ +(?:[a-z,]+ +)?(\d+)\.(\d+)\S* +(?:\d\S* +)?(\d+)\.(\d+)\S*.*", re.M)
_VULNERABLE = re.compile(r"(?i)^(?!.*\b(?:no|0) (?:known )?vuln).*vulnerabilit.*", re.MULTILINE)
_OUT_OF_MEMORY, _CANNOT_RUN = 137, (126, 127)


class Diagnosis(NamedTuple):
    failure_class: FailureClass
    evidence: str
    fix: str | None = None


def classify_gate(result: GateResult) -> Diagnosis:
    output = _STYLING.sub("", result.output)
    last_words = _last_line(output) or f"exit {result.exit_code}, with no output"
    if result.name == GATES_FILE:
        return Diagnosis(FailureClass.MISCONFIG, last_words)
    found = (
        _first(_without_mentions(output), OF_THE_HOST)
        or _first(output, *OF_THE_PROJECT)
        or _first(_without_mentions(output), *OF_THE_TOOLING)
        or _by_purpose(f"{result.name} {result.command}".lower(), output)
    )
    return found or Diagnosis(_unrecognised(result), last_words)


def classify_interruption(detail: str) -> Diagnosis:
    """A step that could not finish: a setup command, git, or an agent that would not start."""
    plain = _STYLING.sub("", detail)
    found = _first(plain, OF_THE_HOST, *OF_THE_PROJECT, *OF_THE_TOOLING)
    of_agent = re.search(r"(?<!\S)(?:agent|provider)[\s:]", plain, re.IGNORECASE)
    otherwise = FailureClass.AGENT_FAULT if of_agent else FailureClass.MISCONFIG
    return found or Diagnosis(otherwise, one_line(plain, 300))


def signature(evidence: str) -> str:
    """What the same fault has in common from one project to the next."""
    if found := OF_THE_HOST.pattern.search(evidence):
        evidence = "no space left on device" if found[0] == "ENOSPC" else found[0]
    general = re.sub(r"\S*/\S*/\S*", "<path>", evidence.lower())
    return one_line(re.sub(r"\w*\d[\w.]*", "<n>", general), 120)


def _first(output: str, *signs: Sign) -> Diagnosis | None:
    for sign in signs:
        if found := sign.pattern.search(output):
            start = output.rfind("\n", 0, found.start()) + 1
            line = output[start:].partition("\n")[0]
            return Diagnosis(sign.failure_class, one_line(line, 300), sign.fix)
    return None


def _without_mentions(output: str) -> str:
    """A fault that a test only quotes, or that a tool retried past, did not cause the failure."""
    quotes = bool(_PYTEST_REPORT.search(output))
    return "\n".join(
        line
        for line in output.splitlines()
        if not _MERE_MENTION.search(line) and not (quotes and _QUOTED_BY_PYTEST.match(line))
    )


def _by_purpose(gate: str, output: str) -> Diagnosis | None:
    if "outdated" in gate and (rows := list(_OUTDATED.finditer(output))):
        if major := next(filter(_is_major, rows), None):
            return Diagnosis(FailureClass.MAJOR_BUMP, one_line(major[0], 300))
        fix = (
            "mix deps.update --all" if "mix " in gate else "npm update" if "npm " in gate else None
        )
        return Diagnosis(FailureClass.ROUTINE_BUMP, one_line(rows[0][0], 300), fix)
    if "audit" in gate and (found := _VULNERABLE.search(output)):
        return Diagnosis(FailureClass.VULN_NO_FIX, one_line(found[0], 300))
    return None


def _is_major(row: re.Match[str]) -> bool:
    major, minor, latest_major, latest_minor = row.groups()
    return major != latest_major or (major == "0" and minor != latest_minor)


def _unrecognised(result: GateResult) -> FailureClass:
    """In doubt it goes to a person."""
    gate = f"{result.name} {result.command}".lower()
    if result.exit_code in _CANNOT_RUN:
        return FailureClass.MISCONFIG
    if result.exit_code == _OUT_OF_MEMORY:
        return FailureClass.INFRA_FLAKE
    if re.search(r"fmt|format", result.name.lower()) and result.exit_code == 1:
        return FailureClass.DRIFT
    # The shell's own `test` is no test suite.
    runs_tests = re.search(r"tests?\b(?! +[-!\"$])|\b(?:jest|r?spec|mocha|tox|coverage)\b", gate)
    return FailureClass.TEST_BREAKAGE if runs_tests else FailureClass.CODE_ERROR


def _last_line(output: str) -> str:
    return one_line(output.strip().rpartition("\n")[2], 300)
