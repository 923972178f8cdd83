"""What tools print when they fail. The first sign found decides, so their order is the rule."""

import re
from dataclasses import dataclass

from engine.formations.triage.payloads import FailureClass


@dataclass(frozen=True)
class Sign:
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
