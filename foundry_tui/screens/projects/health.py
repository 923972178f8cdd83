"""A project's health in words."""

from collections.abc import Sequence

from textual.content import Content

from engine.control.projects import registry
from engine.control.projects.health import Health
from engine.control.upkeep.dependencies import DependencyView
from engine.control.work.queue import Row
from foundry_tui.reading.passages import GAP, Paragraph, say
from foundry_tui.screens.dependencies.entries import advisories_in_brief, drift_in_brief
from foundry_tui.screens.projects.forms import tilde
from foundry_tui.screens.work.summary import field, mark_of, when, why
from foundry_tui.styles import (
    ASKS,
    BOLD,
    CAUTION,
    CHECK_MARKS,
    MUTED,
    column,
    dotted,
    flat,
    spread,
    styled,
)
from stores.settings.registry import DEFAULT_REMOTE, Project
from stores.text import counted

_HEADLINES = {"problem": "Not ready", "warning": "Ready, with warnings", "ok": "Ready"}


def project_line(project: Project, health: Health | None, width: int) -> Content:
    mark = (
        ("–", MUTED) if project.skip else CHECK_MARKS[_status(health)] if health else ("…", MUTED)
    )
    name = styled(
        mark, " ", column(project.name, min(18, width // 3)), (f" {flat(project.branch)}", MUTED)
    )
    if health is None:
        return name
    notes = [
        styled((f"{health.open_items} open", ASKS)) if health.open_items else None,
        styled((f"↑{health.unpushed}", CAUTION)) if health.unpushed else None,
        styled(("skipped" if project.skip else counted(len(health.gates), "gate"), MUTED)),
    ]
    return spread(name, Content("  ").join(filter(None, notes)), width)


def describe(
    project: Project, health: Health | None, outlook: DependencyView, recent: Sequence[Row]
) -> list[Paragraph]:
    said = _findings(health) if health else [say(("Looking…", MUTED))]
    if project.skip:
        said.append(say(f"Skipped: {project.skip}", lead=("– ", MUTED)))
    elsewhere = health and health.checked_out not in (None, project.branch) and health.checked_out
    has_gates = not (health and health.lacks_gates)
    said += [
        GAP,
        field("Path", tilde(project.path)),
        field(
            "Trunk",
            dotted(project.branch, (f"{elsewhere} is checked out" * bool(elsewhere), MUTED)),
        ),
        *(_facts(health) if health else ()),
        field("Drift", drift_in_brief(outlook)),
        field("Scan", advisories_in_brief(outlook)),
        field("Agent", project.agent or ("the default", MUTED)),
        *([field("Notes", project.notes)] if project.notes else ()),
        GAP,
        *(say((line, MUTED)) for line in registry.unattended(project, has_gates=has_gates)),
    ]
    if recent:
        said += [GAP, say(("Recent work", BOLD))]
    for row in recent:
        about = dotted(flat(row.objective), (when(row.since), MUTED))
        said.append(Paragraph(about, mark_of(row) + " ", wraps=False))
        said.append(Paragraph(styled((flat(why(row)), MUTED)), styled("  "), wraps=False))
    return said


def _status(health: Health) -> str:
    found = {concern.status for concern in health.concerns}
    return next((status for status in ("problem", "warning") if status in found), "ok")


def _findings(health: Health) -> list[Paragraph]:
    mark, style = CHECK_MARKS[_status(health)]
    said = [say((_HEADLINES[_status(health)], f"bold {style}"), lead=(f"{mark} ", style))]
    for concern in health.concerns:
        said.append(say(concern.detail, lead="  "))
        needs_setup = concern is health.lacks_gates and not health.gates
        fix = "Press u to set it up." if needs_setup else concern.fix
        said += [say((fix, MUTED), lead="    ")] if fix else []
    return said


def _facts(health: Health) -> list[Paragraph]:
    unpushed = (
        counted(health.unpushed, "unpushed commit") if health.unpushed else "nothing unpushed"
    )
    remote, position = health.project.remote_name, "none" if health.unpushed is None else unpushed
    gates = [
        styled(
            gate.name, (f"  {'' if gate.required else '(advisory) '}{flat(gate.command)}", MUTED)
        )
        for gate in health.gates
    ]
    return [
        field("Origin", position)
        if remote == DEFAULT_REMOTE
        else field("Remote", dotted(remote, position)),
        field("Work", f"{health.open_items} open, {health.live_items} running or queued"),
        *(field("" if n else "Gates", gate) for n, gate in enumerate(gates or [styled("none")])),
    ]
