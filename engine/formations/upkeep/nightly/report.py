"""The summary of a night, in Markdown. Pure: it says only what the records say."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from engine.change.payloads import ChangeConcluded
from engine.change.pipeline import Ending
from engine.change.stages.pull_request import awaits_merge
from engine.core.payloads import MissingChild
from engine.formations.dependencies.updates import majors
from engine.formations.dependencies.updates.listing import DependencyLine, dependency_lines
from engine.formations.dependencies.updates.majors import Upgrade
from engine.formations.dependencies.updates.payloads import (
    DependencyUpdatesClassified as Classified,
)
from engine.formations.dependencies.updates.payloads import MajorUpgradesPlanned
from engine.formations.dependencies.vulnerabilities.payloads import (
    MainBranchAudited,
    ReleaseTagAudited,
)
from engine.formations.shipping.installs.formation import (
    LocalInstallCompleted,
    LocalSkillInstallCompleted,
)
from engine.formations.upkeep.change_summary.formation import SummarizeCompleted
from engine.formations.upkeep.nightly.payloads import ProjectValidationCompleted
from engine.gateways.ecosystems.versions import Move
from stores.events import Event, Payload
from stores.formats import markdown
from stores.formats.markdown import bullets, code, table, text
from stores.text import counted, dollars
from stores.work.items import State, WorkItem
from stores.work.sessions import AgentSession

P = TypeVar("P", bound=Payload)

_HEADING = ("Project", "Policy", "Applied", "Held by policy", "Held", "Majors", "Not classified")
_UNLANDED = {
    State.PRESERVED: "preserved",
    State.NEEDS_DECISION: "needs review",
    State.FAILED: "failed",
    State.CANCELLED: "cancelled",
}


@dataclass(frozen=True)
class ProjectRun:
    item: WorkItem
    events: list[Event]
    sessions: list[AgentSession]
    missing: MissingChild | None

    @property
    def awaits_merge(self) -> bool:
        return awaits_merge(self.item)

    def said(self, kind: type[P]) -> list[P]:
        return [
            kind.model_validate(it.payload) for it in self.events if it.event_type == kind.EVENT
        ]


@dataclass(frozen=True)
class Night:
    began: datetime
    dry_run: bool
    runs: list[ProjectRun]
    skipped: dict[str, str]
    unpushed: dict[str, str]
    """What each project that should push is holding back."""
    low_disk: list[str]
    majors: MajorUpgradesPlanned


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
    return "scanner failed" if audit.scan_error else audit.unheeded or "clean"


def overview(night: Night) -> str:
    rows = table(_HEADING, (_row(night, name, found) for name, found in _classified(night)))
    return markdown.paragraphs(rows, text(night.majors.history_warning or ""))


def beyond_the_brief(night: Night) -> str:
    def lines(found: Classified) -> Iterator[str]:
        return (f"{it}{'' if found.landed else '; not on trunk'}" for it in found.beyond_brief)

    return _for_each(night, lines)


def without_a_policy(night: Night) -> str:
    def command(name: str) -> str:
        return shlex.join(["foundry", "registry", "edit", name, "--update-policy", "minor"])

    return bullets(
        f"{text(name)} is treated as minor. Choose with {code(command(name))}."
        for name, found in _classified(night)
        if not found.brief.policy_set
    )


def holds_to_decide(night: Night) -> str:
    def lines(found: Classified) -> Iterator[str]:
        yield from filter(None, [found.classification.holds_warning])
        yield from (f"{it.subject}: {it.remarks}" for it in found.classification.lapsed_holds)
        yield from (f"{it.package}: {it.remarks}" for it in found.brief.held_by_hold if it.stale)

    return _for_each(night, lines)


def details(night: Night) -> str:
    def of(name: str, found: Classified) -> str:
        lines = dependency_lines(found, _upgrades(night, name), started=not night.dry_run)
        return markdown.section(text(name), bullets(map(_written, lines)), level=3)

    return markdown.paragraphs(*(of(name, found) for name, found in _classified(night)))


def _classified(night: Night) -> Iterator[tuple[str, Classified]]:
    for run in night.runs:
        for found in run.said(Classified)[-1:]:
            if not found.classification.is_empty:
                yield run.item.project, found


def _upgrades(night: Night, project: str) -> list[Upgrade]:
    return [each for each in night.majors.upgrades if each.project == project]


def _for_each(night: Night, lines: Callable[[Classified], Iterable[str]]) -> str:
    return bullets(text(f"{name}: {line}") for name, it in _classified(night) for line in lines(it))


def _row(night: Night, name: str, found: Classified) -> list[str]:
    brief, sizes = found.brief, Counter(moved.kind for moved in found.applied)
    unknown = dict.fromkeys(it.scope for it in found.classification.unclassified)
    return [
        text(name),
        found.policy_in_words,
        ", ".join(f"{sizes[size]} {size}" for size in Move if sizes[size]) or "none",
        str(len(brief.held_by_policy)),
        str(len(brief.held_by_hold)),
        majors.tally(_upgrades(night, name), started=not night.dry_run) or "none",
        text(", ".join(unknown)) or "none",
    ]


def _written(line: DependencyLine) -> str:
    said = text(f"{line.topic}: {line.subject}, {line.remarks}")
    return f"{said}. {code(line.command)}" if line.command else said


def _local_installs(night: Night) -> str:
    return table(["Project", "Result", "Detail"], ([*map(text, row)] for row in _installs(night)))


def _installs(night: Night) -> Iterator[tuple[str, str, str]]:
    for run in night.runs:
        for done in run.said(LocalInstallCompleted):
            if done.method or not done.success:  # Having no install is not news.
                yield run.item.project, done.result, done.explanation
        for skill in run.said(LocalSkillInstallCompleted):
            result, said = ("installed", "") if skill.success else ("failed", skill.stderr_tail)
            yield (
                f"{run.item.project} skill",
                result,
                ": ".join(filter(None, [skill.command, said])),
            )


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
    rows = [
        [text(it.item.project), result_of(it), _description(it), _cost(it)] for it in night.runs
    ]
    rows += [[text(name), "skipped", text(why), ""] for name, why in night.skipped.items()]
    return table(["Project", "Result", "Detail", "Cost"], sorted(rows))


def _description(run: ProjectRun) -> str:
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


_Sections = dict[str, Callable[[Night], str]]
"""By heading. A section with nothing to say gives an empty text, and is left out."""

_WARNINGS: _Sections = {
    "Low disk": lambda night: bullets(map(text, night.low_disk)),
    "Did not finish": _unfinished,
    "Needs you": _needs_you,
    "Unpushed commits": _unpushed,
    "Scanner failures": scanner_failures,
    "Out of step with origin": _out_of_touch,
    "Applied beyond the brief": beyond_the_brief,
    "Lapsed holds — re-decide": holds_to_decide,
}
_NEWS: _Sections = {
    "Projects": _projects,
    "What landed": _landed,
    "Dependency drift": overview,
    "No update policy set": without_a_policy,
    "Release audits": of_releases,
    "Local installs": _local_installs,
    "Dependencies by project": details,
}


def warnings(night: Night) -> list[str]:
    found = [heading for heading, body in _WARNINGS.items() if body(night)]
    install_failed = any(result == "failed" for _, result, _ in _installs(night))
    return [*found, "Local installs"] if install_failed else found


def render(night: Night) -> str:
    title = f"Nightly run, {night.began:%Y-%m-%d}" + " (dry run)" * night.dry_run
    parts = (markdown.section(name, body(night)) for name, body in (_WARNINGS | _NEWS).items())
    return markdown.document(title, f"{headline(night)}.", *parts)
