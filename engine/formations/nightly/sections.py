"""The summary of a night, in Markdown. Pure: it says only what the records say."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from engine.change.payloads import ChangeConcluded
from engine.change.pipeline import Ending
from engine.formations.change_summary.formation import SummarizeCompleted
from engine.formations.nightly import audits, drift, local_installs
from engine.formations.nightly.night import Night, ProjectRun
from engine.formations.nightly.payloads import ProjectValidationCompleted
from stores import markdown
from stores.markdown import bullets, code, table, text
from stores.text import counted, dollars
from stores.work_item import State

_UNLANDED = {
    State.PRESERVED: "preserved",
    State.NEEDS_DECISION: "needs review",
    State.FAILED: "failed",
    State.CANCELLED: "cancelled",
}


@dataclass(frozen=True)
class Section:
    heading: str
    body: Callable[[Night], str]
    """Empty if there is nothing to say."""
    is_warning: bool = False
    warns_if: Callable[[Night], bool] = lambda night: False
    """For a section that is a warning only on some nights."""


def result_of(run: ProjectRun) -> str:
    if run.awaits_merge:
        return "awaiting merge"
    if run.item.state.is_live:
        return "unfinished"
    if run.item.state is not State.LANDED:
        return _UNLANDED[run.item.state]
    endings = {change.ending for change in run.said(ChangeConcluded)}
    if Ending.LANDED in endings:
        return "improved"
    return "rejected at triage" if Ending.REJECTED in endings else "unchanged"


def headline(night: Night) -> str:
    results = Counter(map(result_of, night.runs)) + Counter(skipped=len(night.skipped))
    tally = ", ".join(f"{count} {result}" for result, count in results.items())
    return f"{counted(results.total(), 'project')}: {tally}" if results else "No projects"


def _unfinished(night: Night) -> str:
    return bullets(
        f"{text(child.project)}: {text(': '.join(filter(None, [child.block, child.summary])))}"
        for run in night.runs
        if (child := run.missing)
    )


def _needs_you(night: Night) -> str:
    def line(run: ProjectRun) -> str:
        item, branch = run.item, run.item.outcome.preservation_ref
        kept = f" The work is on {code(branch)}." if branch else ""
        look = code(f"foundry queue show {item.id[:11]}")
        return f"{text(item.project)}: {text(item.reason.rstrip('.'))}.{kept} See {look}."

    unsettled = (State.PRESERVED, State.NEEDS_DECISION, State.FAILED)
    return bullets(line(run) for run in night.runs if run.item.state in unsettled)


def _out_of_touch(night: Night) -> str:
    return bullets(
        f"{text(run.item.project)}: {text(found.reason or '')}"
        for run in night.runs
        for found in run.said(ProjectValidationCompleted)
        if found.sync_failure
    )


def _projects(night: Night) -> str:
    rows = [[text(it.item.project), result_of(it), _account(it), _cost(it)] for it in night.runs]
    rows += [[text(name), "skipped", text(why), ""] for name, why in night.skipped.items()]
    return table(["Project", "Result", "Detail", "Cost"], sorted(rows))


def _account(run: ProjectRun) -> str:
    changes = [f"{change.workflow}: {change.summary}" for change in run.said(ChangeConcluded)]
    return text("; ".join(changes) if changes and not run.missing else run.item.reason)


def _cost(run: ProjectRun) -> str:
    measured = [it.cost.usd for it in run.sessions if it.cost and it.cost.usd is not None]
    unmeasured = len(run.sessions) - len(measured)
    parts = [measured and dollars(sum(measured)), unmeasured and f"{unmeasured} unmeasured"]
    return " + ".join(str(part) for part in parts if part)


def _landed(night: Night) -> str:
    return bullets(
        f"{text(run.item.project)} {code(said.commit[:12])}: {text(said.headline.rstrip('.'))}."
        f" {text(said.summary)}".rstrip()
        for run in night.runs
        for said in run.said(SummarizeCompleted)
    )


def _unpushed(night: Night) -> str:
    return bullets(f"{text(name)}: {text(ahead)}" for name, ahead in night.unpushed.items())


SECTIONS = (
    Section("Low disk", lambda night: bullets(map(text, night.low_disk)), is_warning=True),
    Section("Did not finish", _unfinished, is_warning=True),
    Section("Needs you", _needs_you, is_warning=True),
    Section("Unpushed commits", _unpushed, is_warning=True),
    Section("Scanner failures", audits.scanner_failures, is_warning=True),
    Section("Out of step with origin", _out_of_touch, is_warning=True),
    Section("Applied beyond the brief", drift.beyond_the_brief, is_warning=True),
    Section("Lapsed holds — re-decide", drift.holds_to_decide, is_warning=True),
    Section("Projects", _projects),
    Section("What landed", _landed),
    Section("Dependency drift", drift.overview),
    Section("No update policy set", drift.without_a_policy),
    Section("Release audits", audits.of_releases),
    Section("Local installs", local_installs.listing, warns_if=local_installs.any_failed),
    Section("Dependencies by project", drift.details),
)


def warnings(night: Night) -> list[str]:
    return [
        it.heading for it in SECTIONS if (it.is_warning and it.body(night)) or it.warns_if(night)
    ]


def render(night: Night) -> str:
    title = f"Nightly run, {night.began:%Y-%m-%d}" + " (dry run)" * night.dry_run
    parts = (markdown.section(each.heading, each.body(night)) for each in SECTIONS)
    return markdown.document(title, f"{headline(night)}.", *parts)
