import pytest

from engine.change.guards.suppressions import added

CVE, GHSA = "CVE-2026-1234", "GHSA-gv7w-rqvm-qjhr"
ALLOWED = f'{{"allowed": [{{"cve": "{CVE}", "reason": "unreachable", "expires": "2027-01-01"}}]}}'


def found(path, after, before=""):
    return added(path, before.encode(), after.encode())


@pytest.mark.parametrize(
    ("path", "content", "what"),
    [
        (".supply-chain-allow.json", ALLOWED, f"{CVE} until 2027-01-01"),
        (".supply-chain-allow.json", f"\ufeff{ALLOWED},\r\n", CVE),
        ("mix.exs", f'hex: [\r\n  ignore_advisories: [\r\n "{GHSA}"\r\n]]', GHSA.upper()),
        ("mix.exs", f"ignore_advisories: ~w({CVE})", CVE),
        (".mix-audit-skips", GHSA, GHSA.upper()),
        ("deny.toml", '[advisories]\nignore = [\n  "RUSTSEC-2026-0001",\n]', "RUSTSEC-2026-0001"),
        (".cargo/audit.toml", 'ignore = ["RUSTSEC-2026-0001"]', "RUSTSEC-2026-0001"),
        ("osv-scanner.toml", f'[[IgnoredVulns]]\nid = "{CVE}"', CVE),
        ("config/owasp.xml", f"<suppress><notes>No</notes>\n<cve>{CVE}</cve></suppress>", CVE),
        (".hone-gates.json", f'{{"command": "pip-audit --ignore-vuln {CVE}"}}', CVE),
        (".github/workflows/ci.yml", f"run: pip-audit --ignore-vuln={CVE}", CVE),
        (".github/workflows/ci.yml", f"with:\n  ignore-vulns: |\n    {CVE}\n", CVE),
        ("Makefile", "cargo audit \\\n --ignore RUSTSEC-2026-0001", "RUSTSEC-2026-0001"),
        ("scripts/check", "pip-audit --ignore-vuln $KNOWN", "$KNOWN"),
        ("noxfile.py", f'session.run("pip-audit", "--ignore-vuln", "{CVE}")', CVE),
        ("package.json", f'{{"pnpm": {{"auditConfig": {{"ignoreCves": ["{CVE}"]}}}}}}', CVE),
        ("pnpm-workspace.yaml", f"auditConfig:\n  ignoreGhsas:\n    - {GHSA}\n", GHSA.upper()),
    ],
)
def test_a_new_suppression_is_found_and_an_old_one_is_not(path, content, what):
    assert found(path, content) == [what]
    assert found(path, content + "\n\n", before=content) == []
    assert found(path, "", before=content) == []


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("CHANGELOG.md", f"Dropped --ignore-vuln {CVE}"),
        ("logs/run.log", f"pip-audit --ignore-vuln {CVE}"),
        ("Makefile", f"# was: pip-audit --ignore-vuln {CVE}\nruff check --ignore E501"),
        ("package.json", '{"scripts": {"ci": "npm audit && npm ci --ignore-scripts"}}'),
        ("scripts/check", "npm audit && ruff check --ignore E501"),
        ("pyproject.toml", f'dependencies = ["requests>=2.33"]  # fixes {CVE}'),
        ("config/checkstyle.xml", '<suppress checks="LineLength" files=".*"/>'),
        ("config/owasp.xml", f"<!-- <suppress><cve>{CVE}</cve></suppress> -->"),
    ],
)
def test_quoting_one_is_not_making_one(path, content):
    assert found(path, content) == []


def test_putting_off_an_expiry_is_a_suppression():
    later = ALLOWED.replace("2027", "2031")
    assert found(".supply-chain-allow.json", later, ALLOWED) == [f"{CVE} until 2031-01-01"]
