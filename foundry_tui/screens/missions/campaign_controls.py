"""Each control on a campaign: its key, what it asks first, and what it calls."""

from collections.abc import Callable

from engine.control import Store
from engine.control.campaigns import carrying_on
from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import definitions as campaign_definitions
from engine.control.campaigns import report as campaign_report
from engine.control.campaigns.controls import Extension
from engine.control.campaigns.missions import CampaignControl, Mission
from engine.control.campaigns.report import CampaignReport
from engine.control.work import board
from foundry_tui.app_state import AppState, Draft
from foundry_tui.costs import cap
from foundry_tui.reading.passages import GAP
from foundry_tui.screens.dialogs.decision import DecisionForm, OwnerAnswer, OwnerQuestion
from foundry_tui.screens.dialogs.form import Field, Form, amount, whole_number
from foundry_tui.screens.dialogs.new_task import agent_field
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.missions.campaign_page import background, budget, timeline
from foundry_tui.screens.work.controls import Offer
from foundry_tui.styles import MUTED, styled
from stores.errors import Refused
from stores.record import Json
from stores.text import counted

_EVIDENCE_WIDTH = 82
_IN_FLIGHT = {
    "finish": "let it finish",
    "stop": "stop it now, and keep its work",
    "discard": "stop it now, and discard its work for good",
}
CONTROLS = {
    CampaignControl.DECIDE: Offer("a", "Decide", "Answers it, or sets a policy"),
    CampaignControl.ADVANCE: Offer("s", "Advance", "Forms the next task, and runs it"),
    CampaignControl.RESUME: Offer("r", "Resume", "Carries on with no new decision"),
    CampaignControl.PAUSE: Offer("h", "Pause", "Starts no further cycle"),
    CampaignControl.COMPLETE: Offer("f", "Complete", "Ends it on your own evidence"),
    CampaignControl.CANCEL: Offer("c", "Cancel", "Ends it for good"),
}


def answer_form(app_state: AppState, report: CampaignReport, width: int) -> DecisionForm:
    """For an escalated campaign. One that asks nothing can go on with no decision."""
    mission, campaign = report.mission, report.mission.campaign
    escalation = campaign.open_escalation
    assert escalation is not None

    async def submit(answer: OwnerAnswer) -> str:
        decision = answer.in_words(escalation.choices)
        return await carry_on(app_state.store, mission, decision, answer.fields)

    width = min(width - 10, _EVIDENCE_WIDTH)
    cycles = timeline(report, width)
    question = OwnerQuestion(
        f"{campaign.name} asks" if escalation.question else f"{campaign.name} has stopped",
        escalation.question or escalation.reason,
        escalation.choices,
        [*budget(report, width), *([GAP, *cycles] if cycles else []), *background(report)],
        extension_fields(mission),
        optional=not (escalation.question or escalation.choices),
    )
    draft = app_state.drafts[f"answer {campaign.name} {escalation.escalated_at}"]
    return DecisionForm(question, submit, draft)


def policy_form(app_state: AppState, name: str) -> Form:
    async def submit(entered: Draft) -> str:
        await campaigns.decide(app_state.store, name, entered["decision"])
        return f"Recorded a decision for {name}."

    field = Field("decision", "Decision", hint="What every later cycle must respect", prose=True)
    return Form(f"Decide for {name}", [field], submit, app_state.drafts[f"decide {name}"])


def resume_form(store: Store, mission: Mission) -> Form:
    return Form(
        f"Resume {mission.campaign.name}",
        extension_fields(mission),
        lambda entered: carry_on(store, mission, "", entered),
        intro=styled(("Its budget is spent, so it needs more to go on.", MUTED)),
    )


def complete_form(app_state: AppState, name: str) -> Form:
    async def submit(entered: Draft) -> str:
        await campaigns.complete(app_state.store, name, entered["reason"])
        return f"Completed {name}."

    field = Field("reason", "Evidence", hint="What shows that the mission is done", prose=True)
    intro = styled(("It ends on your word, and cannot be reopened.", MUTED))
    return Form(f"Complete {name}?", [field], submit, app_state.drafts[f"complete {name}"], intro)


def cancel_form(app_state: AppState, mission: Mission) -> Form:
    name = mission.campaign.name

    async def submit(entered: Draft) -> str:
        how = entered.get("in_flight", "finish")
        stopping = await campaigns.cancel(
            app_state.store,
            name,
            entered["reason"],
            now=how != "finish",
            discard_work=how == "discard",
        )
        also = f" Stopping {counted(len(stopping), 'item')}." if stopping else ""
        return f"Cancelled {name}.{also}"

    fields = [Field("reason", "Reason", hint="Why, for whoever reads this later", prose=True)]
    if mission.in_flight:
        fields.append(Field("in_flight", "In flight", choices=_IN_FLIGHT))
    intro = styled(("It cannot be reopened. What has landed stays.", MUTED))
    draft = app_state.drafts[f"cancel {name}"]
    draft.pop("in_flight", None)  # Discarding is chosen afresh each time.
    return Form(f"Cancel {name}?", fields, submit, draft, intro)


def extension_fields(mission: Mission) -> list[Field]:
    more = carrying_on.suggested_extension(mission)
    fields = [Field("cycles", "Add cycles", str(more.cycles))] if more.cycles else []
    return fields + ([Field("usd", "Add dollars", f"{more.usd:.2f}")] if more.usd else [])


async def carry_on(store: Store, mission: Mission, decision: str, entered: Draft) -> str:
    more = Extension(
        whole_number(entered["cycles"], "Add cycles") if "cycles" in entered else 0,
        amount(entered["usd"], "Add dollars") if "usd" in entered else 0,
    )
    await carrying_on.carry_on(store, mission.campaign, decision, more)
    added = [counted(more.cycles, "more cycle") * bool(more.cycles)]
    added += [f"{cap(more.usd)} more"] if more.usd else []
    extra = " and ".join(filter(None, added))
    return f"{mission.campaign.name} carries on{f', with {extra}' * bool(extra)}."


async def steer(screen: LiveScreen, control: CampaignControl, mission: Mission) -> None:
    app_state, store, name = screen.app_state, screen.store, mission.campaign.name

    match control:
        case CampaignControl.DECIDE:
            report = await campaign_report.report(store, name)
            if report.mission.campaign.open_escalation:
                await screen.open_form(answer_form(app_state, report, screen.size.width))
            else:
                await screen.open_form(policy_form(app_state, name))
        case CampaignControl.ADVANCE:
            screen.attempt(_advance(store, name))
        case CampaignControl.RESUME if mission.needs_cycles or mission.needs_money:
            await screen.open_form(resume_form(store, mission))
        case CampaignControl.RESUME:
            screen.attempt(carry_on(store, mission, "", {}))
        case CampaignControl.PAUSE:
            screen.attempt(_pause(store, mission))
        case CampaignControl.COMPLETE:
            await screen.open_form(complete_form(app_state, name))
        case CampaignControl.CANCEL:
            await screen.open_form(cancel_form(app_state, mission))


async def _advance(store: Store, name: str) -> str:
    advanced = await campaigns.advance(store, name)
    return f"Advancing {name}." if advanced.dispatched else f"{name} has work in flight already."


async def _pause(store: Store, mission: Mission) -> str:
    await campaigns.pause(store, mission.campaign.name)
    cycle = mission.in_flight and mission.in_flight.cycle
    return f"Paused {mission.campaign.name}." + f" Cycle {cycle} will finish." * bool(cycle)


_START = {"now": "now", "later": "later: leave it staged"}


async def new_campaign_form(
    app_state: AppState, project: str | None, added: Callable[[str], None]
) -> Form:
    """`added` is given the name once it is saved. `foundry campaign add` takes more than this."""
    store = app_state.store
    names = {each.name: each.name for each in board.known_projects(store)}
    if not names:
        raise Refused("A campaign needs a project. Press 3, then S to scan for repositories.")
    project = project if project in names else next(iter(names))
    start = await campaign_definitions.starting_definition(store, project)

    async def submit(entered: Draft) -> str:
        definition = campaign_definitions.definition_from(_definition(entered))
        name = (await campaign_definitions.add(store, definition)).name
        added(name)
        if entered["start"] == "later":
            return f"Added {name}. Press s to start it."
        await campaigns.advance(store, name)
        return f"Started {name}."

    fields = [
        Field("name", "Name", hint="A short name, like safe-import"),
        Field("project", "Project", project, choices=names),
        Field("mission", "Mission", hint="What should become true?", prose=True),
        Field("statement", "Done when", hint="What would prove it (if blank, the mission)"),
        Field("gate", "Done gate", hint="A command that must pass on trunk (optional)"),
        Field("ask", "Ask when", hint="What only you may decide (optional)"),
        Field("cycles", "Cycles", str(start["budget"]["max_cycles"])),
        Field("usd", "Dollar cap", hint="none"),
        Field("owner", "Owner", start["authorized_by"]),
        agent_field(app_state, "the project's"),
        Field("start", "Start", choices=_START),
    ]
    return Form("New campaign", fields, submit, app_state.drafts["new campaign"])


def _definition(entered: Draft) -> Json:
    said = {name: text.strip() for name, text in entered.items()}
    review = {"kind": "review", "statement": said["statement"] or said["mission"]}
    gates = [{"kind": "gate", "command": said["gate"]}] if said["gate"] else []
    return {
        "name": said["name"],
        "project": entered["project"],
        "mission": said["mission"],
        "done_evidence": [review, *gates],
        "budget": {
            "max_cycles": whole_number(said["cycles"], "Cycles"),
            "max_usd": amount(said["usd"], "Dollar cap") if said["usd"] else None,
        },
        "escalation": [said["ask"]] if said["ask"] else [],
        "authorized_by": said["owner"] or None,
        "agent_provider": said["agent"] or None,
    }
