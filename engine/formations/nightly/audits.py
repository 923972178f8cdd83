"""What the nightly summary says of the audits that follow a push."""

from engine.formations.nightly.night import Night, ProjectRun
from engine.formations.vulnerabilities.payloads import MainBranchAudited, ReleaseTagAudited
from stores.markdown import bullets, table, text


def scanner_failures(night: Night) -> str:
    return bullets(
        f"{text(run.item.project)}: {text(error)}" for run in night.runs for error in _errors(run)
    )


def _errors(run: ProjectRun) -> list[str]:
    of_tags = (audit.scan_error for audit in run.said(ReleaseTagAudited))
    of_trunk = (audit.scan_error for audit in run.said(MainBranchAudited))
    return list(dict.fromkeys(filter(None, [*of_tags, *of_trunk])))


def of_releases(night: Night) -> str:
    rows = (
        [text(run.item.project), text(audit.tag), text(_verdict(audit))]
        for run in night.runs
        for audit in run.said(ReleaseTagAudited)[-1:]
        if audit.tag
    )
    return table(["Project", "Release", "Result"], rows)


def _verdict(audit: ReleaseTagAudited) -> str:
    if audit.vulnerable:
        return "vulnerable: " + ", ".join([audit.cve, *audit.related])
    return "scanner failed" if audit.scan_error else "clean"
