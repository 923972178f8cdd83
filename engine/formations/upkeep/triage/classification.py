"""Which of the twelve classes a failure belongs to, from what it printed. Pure.

The first sign found decides, so the order of the signs is the rule.
"""

import re
from typing import NamedTuple

from engine.formations.upkeep.triage.payloads import FailureClass
from stores.settings.gates import GATES_FILE
from stores.text import one_line, unstyled
from stores.work.runs import GateResult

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


class Sign(NamedTuple):
    failure_class: FailureClass
    pattern: re.Pattern[str]
    fix: str | None


def _sign(failure_class: FailureClass, *patterns: str, fix: str | None = None) -> Sign:
    return Sign(failure_class, re.compile("|".join(patterns), re.MULTILINE), fix)


# A host that is out of something explains whatever else went wrong.
OF_THE_HOST = _sign(
    FailureClass.INFRA_FLAKE,
    r"(?i:no space left on device|disk quota exceeded|too many open files|input/output error)",
    r"(?i:cannot allocate memory|out of memory)|OutOfMemoryError|memory allocation of \d+ bytes",
    r"signal: 9, SIGKILL|^Killed$|insufficient disk",
    r"(?i:could(?: not|n't) resolve host|failure in name resolution|network is unreachable)",
    r"\b(?:ENOSPC|ENOMEM|EMFILE|EAI_AGAIN)\b|getaddrinfo ENOTFOUND|UnknownHostException|:nxdomain",
)

# The tool ran and gave its verdict.
OF_THE_PROJECT = (
    _sign(
        FailureClass.VULN_NO_FIX,
        r"No fixed upgrade is available|^No fix available|Fixed in: N/A",
        r"First patched versions: *(?:NONE)?$",
        r"^\S+ +\d\S* +(?:PYSEC|GHSA|CVE)-\S+ *$",  # pip-audit's last column is empty.
    ),
    _sign(
        FailureClass.MAJOR_BUMP,
        r"Will install \S+, which is (?:a breaking change|outside the stated dependency range)",
        r"\bERESOLVE (?:unable|could not)|ResolutionImpossible|No solution found when resolv",
        r"failed to select a version for|version solving failed",
    ),
    _sign(FailureClass.VULN_WITH_FIX, r"fix available via `npm audit fix`", fix="npm audit fix"),
    _sign(FailureClass.VULN_WITH_FIX, r"^Solution: +Upgrade to", fix="cargo update"),
    _sign(FailureClass.VULN_WITH_FIX, r"First patched versions: \d", fix="mix deps.update --all"),
    _sign(
        FailureClass.VULN_WITH_FIX,
        r"^\S+ +\d\S* +(?:PYSEC|GHSA|CVE)-\S+ +\d",
        fix="pip-audit --fix",
    ),
    _sign(FailureClass.VULN_WITH_FIX, r"Fixed in: \S+@v?\d"),
    _sign(
        FailureClass.CODE_ERROR,
        r"^error\[E\d{4}\]|\berror TS\d+:|^\S+\.pyi?:\d+(?::\d+)?: error: |:\d+:\d+ - error: ",
        r"\bF82[123] |\binvalid-syntax: |^E +(?:Syntax|Indentation)Error: ",
        r"ImportError while importing test module|Parsing error: ",
        r"\*\* \((?:Compile|Syntax|TokenMissing)Error\)|== Compilation error in file",
        r"^e: \S+\.kts?:|^\S+\.(?:java|swift|c|cc|cpp|h):\d+(?::\d+)?: (?:fatal )?error: (?!-\[)",
        r"Compilation failed due to warnings|\[build failed\]",
    ),
    _sign(
        FailureClass.TEST_BREAKAGE,
        r"^FAILED \S|^test \S+ \.\.\. FAILED|^--- FAIL: |^ *FAIL:? +\S|^not ok \d",
        r"^ +\d+\) (?:doc)?test |^\S.* > .* FAILED$",
    ),
    _sign(
        FailureClass.TEST_BREAKAGE,
        r"^test result: FAILED|^[= ]*[1-9]\d* failed\b|^ *Tests:? +[1-9]\d* failed|^ +\d+ failing$",
        r"\d+ tests?, [1-9]\d* failures?|There were failing tests",
    ),
    _sign(FailureClass.DRIFT, r"^Diff in \S.*(?:\.rs:\d+| at line \d+):", fix="cargo fmt"),
    _sign(FailureClass.DRIFT, r"clippy::[\w-]+", fix="cargo clippy --fix --allow-dirty"),
    _sign(FailureClass.DRIFT, r"^would reformat ", fix="black ."),
    _sign(FailureClass.DRIFT, r"^Would reformat: |would be reformatted", fix="ruff format ."),
    _sign(FailureClass.DRIFT, r"\d+ fixable with ", fix="ruff check --fix ."),
    _sign(FailureClass.DRIFT, r"Code style issues found", fix="npx prettier --write ."),
    _sign(FailureClass.DRIFT, r"potentially fixable with the `--fix`", fix="npx eslint --fix ."),
    _sign(FailureClass.DRIFT, r"mix format failed due to --check-formatted", fix="mix format"),
    _sign(FailureClass.DRIFT, r"had format violations", fix="./gradlew spotlessApply"),
    _sign(FailureClass.DRIFT, r"task '\S*:ktlint\w*Check'", fix="./gradlew ktlintFormat"),
    _sign(FailureClass.ROUTINE_BUMP, r"lockfile at `uv.lock` needs to be updated", fix="uv lock"),
    _sign(FailureClass.ROUTINE_BUMP, r"`npm ci` can only install packages", fix="npm install"),
    _sign(FailureClass.ROUTINE_BUMP, r"lock file .* --locked was passed", fix="cargo update -w"),
)

# A failing test may well print these, so they count only when no tool gave a verdict.
OF_THE_TOOLING = (
    _sign(
        FailureClass.MISCONFIG,
        r"command not found|^\S*sh: (?:line )?\d+: \S+: (?:not found|Permission denied)",
        r"^\S*python[\d.]*: No module named|Failed to spawn: |error: no such (?:sub)?command",
        r"Missing script: |No rule to make target|is not installed for the toolchain",
        r"The task \S+ could not be found|Task '\S+' not found in|ERROR: JAVA_HOME is ",
        r"unrecognized arguments: |unexpected argument '|ESLint couldn't find|^ruff failed",
    ),
    _sign(
        FailureClass.INFRA_FLAKE,
        r"\b(?:ECONNRESET|ECONNREFUSED|ETIMEDOUT)\b|Could not (?:GET|HEAD) '|failed to download",
        r"(?i:connection (?:reset|refused|timed out)|read timed out|handshake timeout)",
        r"429 Too Many Requests|502 Bad Gateway|503 Service Unavailable|504 Gateway Time",
    ),
)


class Diagnosis(NamedTuple):
    failure_class: FailureClass
    evidence: str
    fix: str | None = None


def classify_gate(result: GateResult) -> Diagnosis:
    output = unstyled(result.output)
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
    plain = unstyled(detail)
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
