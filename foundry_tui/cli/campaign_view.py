"""Campaigns as the command line shows them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from engine.control.campaigns.missions import Mission
from foundry_tui import wording
from foundry_tui.cli.output import Cell, Styled, bold, dim, echo, echo_fields, echo_table
from foundry_tui.cli.row_view import state_of
from stores.missions.campaigns import CampaignStatus
from stores.text import counted, dollars, one_line
from stores.work.items import Section

if TYPE_CHECKING:
    from engine.control.campaigns.report import CampaignReport

_COLOURS = {
    CampaignStatus.ACTIVE: "cyan",
    CampaignStatus.PAUSED: "yellow",
    CampaignStatus.ESCALATED: "magenta",
    CampaignStatus.COMPLETED: "green",
}


def styled_status(status: CampaignStatus) -> Styled:
    return Styled(status, _COLOURS.get(status))


def _status(mission: Mission) -> Styled:
    return styled_status(mission.campaign.status)


def _cycles(mission: Mission) -> str:
    campaign = mission.campaign
    used = f"{campaign.cycles_completed} of {campaign.budget.max_cycles}"
    return f"{used} ({campaign.cycles_landed} landed)"


def _spent(mission: Mission) -> str:
    cap = mission.campaign.budget.max_usd
    return dollars(mission.spent) + ("" if cap is None else f" of {dollars(cap)}")


def echo_list(found: Sequence[Mission]) -> None:
    heading: list[Cell] = [*map(bold, ("Name", "Project", "Status", "Cycles", "Known cost"))]
    rows: list[list[Cell]] = [
        [it.campaign.name, it.campaign.project, _status(it), _cycles(it), _spent(it)]
        for it in found
    ]
    echo_table(
        [heading, *rows] if rows else [["No campaigns yet. `foundry campaign new` starts one."]]
    )


def echo_escalated(found: Sequence[Mission]) -> None:
    for mission in found:
        campaign = mission.campaign
        when = (
            wording.stamp(campaign.open_escalation.escalated_at) if campaign.open_escalation else ""
        )
        cycles = [item.id for item in mission.cycles if item.state.section is Section.OPEN]
        reason = one_line(campaign.status_reason or "", 200) + "".join(
            f" (open cycle {id_})" for id_ in cycles
        )
        echo(
            f"  campaign  {campaign.name}  {campaign.project}  ",
            _status(mission),
            "  ",
            dim(when),
            f"  {reason}",
        )
        controls = ", ".join(option.control for option in mission.options)
        echo(dim(f"    next: foundry campaign show {campaign.name} ({controls})"))


def echo_status(mission: Mission) -> None:
    """After a control."""
    campaign, item = mission.campaign, mission.in_flight
    why = (
        f": {campaign.status_reason}"
        if campaign.status_reason and not campaign.open_escalation
        else ""
    )
    echo(
        "Campaign ",
        bold(campaign.name),
        " is ",
        _status(mission),
        f"{why}. Cycles: {_cycles(mission)}.",
    )
    if item:
        what = f"cycle {item.cycle}" if item.cycle else "formation"
        echo(f"  {what}, {item.id}, is ", state_of(item), f": {one_line(item.objective, 120)}")
    elif campaign.status in (CampaignStatus.STAGED, CampaignStatus.ACTIVE):
        echo(f"  next: {mission.options[0].command}")
    if campaign.open_escalation:
        _echo_escalation(mission)
        _echo_options(mission)


def echo_mission(mission: Mission) -> None:
    campaign = mission.campaign
    stages = ", ".join(f"{stage}: {name}" for stage, name in campaign.providers if name)
    echo_fields(
        [
            ("Name", campaign.name),
            ("Project", campaign.project),
            ("Initiative", campaign.initiative),
            ("Status", _status(mission)),
            ("Reason", None if campaign.open_escalation else campaign.status_reason),
            ("Mission", campaign.mission),
            ("Cycles", _cycles(mission)),
            ("Known cost", _spent(mission)),
            ("Authorized by", campaign.authorized_by),
            (
                "Provider",
                (campaign.agent_provider or "the project's") + (f" ({stages})" if stages else ""),
            ),
            *(
                (
                    "Done when",
                    it.statement
                    or f"`{it.command}` passes{'' if it.is_required else ' (advisory)'}",
                )
                for it in campaign.done_evidence
            ),
            *(("Ask when", rule) for rule in campaign.escalation),
            ("Context", ", ".join((*campaign.context_paths, *campaign.intent_refs)) or None),
            *(
                (
                    "Decision",
                    f"{it.decision} ({it.authorized_by}, {it.decided_at.astimezone():%Y-%m-%d})",
                )
                for it in campaign.owner_decisions
            ),
            ("Unmerged work", campaign.unmerged_ref),
        ]
    )
    echo("\n", bold("Cycles in the queue:"))
    cycles = mission.cycles
    echo_table(
        [
            [
                str(it.cycle),
                it.id,
                state_of(it),
                dim(wording.stamp(it.placed_at)),
                one_line(it.reason, 200),
            ]
            for it in cycles
        ]
        or [["(none recorded)"]],
        indent="  ",
        notes=[dim(f"     {one_line(item.objective, 96)}") for item in cycles],
    )
    _echo_escalation(mission)
    _echo_options(mission)


def echo_report(report: "CampaignReport") -> None:
    from foundry_tui.cli.spend import echo_tallies

    mission = report.mission
    campaign = mission.campaign
    echo_fields(
        [
            ("Campaign", campaign.name),
            ("Status", _status(mission)),
            ("Reason", None if campaign.open_escalation else campaign.status_reason),
            ("Cycles", _cycles(mission)),
            ("Prompt limit", wording.size(campaign.budget.stages.formation_prompt_bytes)),
        ]
    )
    echo()
    echo_tallies("Stage", report.stages, report.total)
    echo("\n", bold("Formation decisions:"))
    rows = [
        [
            wording.stamp(e.occurred_at),
            e.payload["decision"],
            e.payload.get("agent_provider", "no agent"),
            one_line(e.payload["reason"], 200),
        ]
        for e in report.decisions
    ]
    echo_table(rows or [["(none)"]], indent="  ")
    _echo_escalation(mission)
    _echo_options(mission)


def _echo_escalation(mission: Mission) -> None:
    if (escalation := mission.campaign.open_escalation) is None:
        return
    echo("\n", bold("Escalation:"))
    at = f"{counted(escalation.cycles_completed, 'cycle')} ({escalation.cycles_landed} landed)"
    rows = [
        ["Reason:", escalation.reason],
        ["Escalated:", f"{wording.stamp(escalation.escalated_at)} at {at}"],
        *([["Question:", escalation.question]] if escalation.question else []),
        *(["Choice:", f"{n}. {choice}"] for n, choice in enumerate(escalation.choices, start=1)),
    ]
    echo_table(rows, indent="  ")


def _echo_options(mission: Mission) -> None:
    if options := mission.options:
        echo("\n", bold("Owner options:"))
        echo_table([[option.command, dim(option.effect)] for option in options], indent="  ")
