"""Catching a change that silences a security advisory instead of fixing it.

Only files in which a suppression takes effect are read: a log or a changelog may quote one. What a
file suppresses is compared before and after, so reformatting or moving an entry trips nothing.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from pydantic import ValidationError

from engine.change.workspace import Workspace
from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.ranges import covers
from engine.gateways.git.blobs import LARGEST_FILE, file_changes
from stores.formats import limits
from stores.record import Record
from stores.reports.advisories import Vulnerability
from stores.text import storable

# A key may name its parents, as in `a>b` or `**/b`, and the versions that it applies to.
_PACKAGE = re.compile(r"((?:@[\w.-]+/)?[\w.-]+)(?:@[^/@]*)?$")
_ID = r"\b(?:CVE|GHSA|PYSEC|RUSTSEC|OSV|GO|MAL|EEF|SNYK)(?:-[A-Z0-9]+){2,}"
_IGNORE_FLAG = re.compile(
    r"""(?:--ignore-(?:vuln|advisory-ids|package-names)|\baudit\b[^\n&;|]{0,200}?--ignore)"""
    rf"""[\s="',\\]+([^\s"',\\]+)|--ignore[\s="',\\]+({_ID})""",
    re.IGNORECASE,
)
_IGNORE_LIST = re.compile(
    r"""ignore[-_]?(?:advisor\w+|vulns?|cves|ghsas)["']?\s*[:=]\s*"""
    r"""(\[[^\]]*|~w.[^\])]*|(?:[\s|>"'-]*+[\w-]++)++)""",
    re.IGNORECASE,
)
_ADVISORY_LISTS = re.compile(
    r"\.?(deny|audit|osv-scanner)\.toml|.*mix.?audit.*skips.*|audit-ci\.json[c5]?|\.nsprc|\.snyk"
    r"|\.trivyignore(\.ya?ml)?"
)
_RUNS_COMMANDS = re.compile(
    r"\.hone-gates\.json|package\.json|pnpm-workspace\.yaml|pyproject\.toml|uv\.toml|setup\.cfg"
    r"|tox\.ini|noxfile\.py|mix\.exs|\.pre-commit-config\.ya?ml|\.gitlab-ci\.ya?ml|taskfile\.ya?ml"
    r"|(gnu)?makefile|\.?justfile|dockerfile(\..+)?|.+\.(sh|bash|zsh|mk)"
)


def vulnerable_pins(manifest: bytes, findings: Sequence[Vulnerability]) -> set[str]:
    try:
        document = dict(limits.load_json(manifest))
        tables = [document.get("overrides"), document.get("resolutions")]
        tables.append(dict(document.get("pnpm", {})).get("overrides"))
    except (ValueError, TypeError):  # No package manager will act on it either.
        return set()
    return {
        f"{found.cve} by overriding {package} to {version}"
        for table in tables
        for package, version in _pins(table)
        for found in findings
        if found.ecosystem in (None, Ecosystem.NPM)
        and found.package == package
        and _affects(found, version)
    }


def _pins(table: object, parent: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items() if isinstance(table, dict) else ():
        named = _PACKAGE.search(re.split(r">(?=[@a-z])", key)[-1])
        package = parent if key == "." or named is None else named[1]
        if isinstance(value, str):
            yield package, value.strip().lstrip("=v")
        yield from _pins(value, package)


def _affects(found: Vulnerability, version: str) -> bool:
    if found.vulnerable_range:
        return covers(Ecosystem.NPM, found.vulnerable_range, version)
    since = versions.is_below(Ecosystem.NPM, found.version or "", version)
    unfixed = versions.is_below(Ecosystem.NPM, version, found.fix_version or "")
    return version == found.version or (since and unfixed)


class _Acceptance(Record):
    cve: str = ""
    expires: object = None


class _Allowlist(Record):
    allowed: tuple[_Acceptance, ...] = ()


async def new_suppressions(space: Workspace, known: Sequence[Vulnerability]) -> str | None:
    """Says so if the work, taken whole, suppresses something that trunk does not.

    `known` is what the latest scan found in the project.
    """
    repository, base, found = space.repository, space.run.base, []
    for change in await file_changes(repository, base, space.commit):
        # One too large to read waits for the owner anyway.
        if change.new and change.new.size <= LARGEST_FILE and _reader_for(path := change.path):
            before, after = [await repository.file_at(at, path) for at in (base, space.commit)]
            found += [
                f"{what} in {path}" for what in added(path, before or b"", after or b"", known)
            ]
    if not found:
        return None
    return storable(f"needs review: it suppresses {', '.join(found[:8])} instead of fixing it")


def added(path: str, before: bytes, after: bytes, known: Sequence[Vulnerability] = ()) -> list[str]:
    read = _reader_for(path)
    if read is None:
        return []
    old, new = (read(content.decode("utf-8-sig", errors="replace")) for content in (before, after))
    if PurePosixPath(path).name == "package.json":
        old, new = old | vulnerable_pins(before, known), new | vulnerable_pins(after, known)
    return sorted(new - old)


def _reader_for(path: str) -> Callable[[str], set[str]] | None:
    file = PurePosixPath(path.lower())
    if file.name == ".supply-chain-allow.json":
        return _acceptances
    if file.suffix == ".xml":
        return _dependency_check_rules
    if _ADVISORY_LISTS.fullmatch(file.name):
        return _advisories
    in_ci = file.parts[0] in (".github", ".circleci") and file.suffix in (".yml", ".yaml")
    is_script = not file.suffix and not {"bin", "scripts"}.isdisjoint(file.parts[:-1])
    return _ignores if in_ci or is_script or _RUNS_COMMANDS.fullmatch(file.name) else None


def _acceptances(text: str) -> set[str]:
    """Putting off an entry's expiry is a new acceptance."""
    with suppress(ValidationError):
        entries = _Allowlist.model_validate_json(text).allowed
        return {f"{it.cve} until {it.expires}" if it.expires else it.cve for it in entries}
    return _advisories(text)


def _dependency_check_rules(text: str) -> set[str]:
    live = re.sub(r"<!--.*?-->|<notes>.*?</notes>", "", text, flags=re.DOTALL)
    rules = re.findall(r"<suppress(?:\s[^>]*)?>.*?</suppress>", live, re.DOTALL)
    return {" ".join(re.sub(r'<suppress until="(.*?)">|<.*?>', r" \1 ", r).split()) for r in rules}


def _advisories(text: str) -> set[str]:
    return {id_.upper() for id_ in re.findall(_ID, _without_comments(text), re.IGNORECASE)}


def _ignores(text: str) -> set[str]:
    live = _without_comments(text)
    flagged = {named or id_ for named, id_ in _IGNORE_FLAG.findall(live)}
    return flagged.union(*map(_advisories, _IGNORE_LIST.findall(live)))


def _without_comments(text: str) -> str:
    return re.sub(r"(?m)(^|\s)#(\s.*)?$", "", text)
