"""What a campaign's controls ask before they act."""

import math

from engine.control import Store, campaigns, escalations
from engine.control.campaign_report import Report
from engine.control.campaigns import Extension
from engine.control.missions import Mission
from foundry_tui.desk import Desk, Draft
from foundry_tui.figures import cap
from foundry_tui.ink import MUTED, ink
from foundry_tui.reading.passages import GAP
from foundry_tui.screens.dialogs.decision import Answer, DecisionForm, Question
from foundry_tui.screens.dialogs.form import Field, Form
from foundry_tui.screens.missions.summary import background, budget, timeline
from stores.errors import InvalidInput
from stores.text import counted

_EVIDENCE_WIDTH = 82
_IN_FLIGHT = {
    "finish": "let it finish",
    "stop": "stop it now, and keep its work",
    "discard": "stop it now, and discard its work for good",
}


def answer_form(desk: Desk, report: Report, width: int) -> DecisionForm:
    """For an escalated campaign. One that asks nothing can go on with no decision."""
    mission, campaign = report.mission, report.mission.campaign
    escalation = campaign.open_escalation
    assert escalation is not None

    async def submit(answer: Answer) -> str:
        decision = answer.in_words(escalation.choices)
        return await carry_on(desk.store, mission, decision, answer.fields)

    width = min(width - 10, _EVIDENCE_WIDTH)
    cycles = timeline(report, width)
    question = Question(
        f"{campaign.name} asks" if escalation.question else f"{campaign.name} has stopped",
        escalation.question or escalation.reason,
        escalation.choices,
        [*budget(report, width), *([GAP, *cycles] if cycles else []), *background(report)],
        extension_fields(mission),
        optional=not (escalation.question or escalation.choices),
    )
    draft = desk.drafts[f"answer {campaign.name} {escalation.escalated_at}"]
    return DecisionForm(question, submit, draft)


def policy_form(desk: Desk, name: str) -> Form:
    async def submit(entered: Draft) -> str:
        await campaigns.decide(desk.store, name, entered["decision"])
        return f"Recorded a decision for {name}."

    field = Field("decision", "Decision", hint="What every later cycle must respect", prose=True)
    return Form(f"Decide for {name}", [field], submit, desk.drafts[f"decide {name}"])


def resume_form(store: Store, mission: Mission) -> Form:
    return Form(
        f"Resume {mission.campaign.name}",
        extension_fields(mission),
        lambda entered: carry_on(store, mission, "", entered),
        intro=ink(("Its budget is spent, so it needs more to go on.", MUTED)),
    )


def complete_form(desk: Desk, name: str) -> Form:
    async def submit(entered: Draft) -> str:
        await campaigns.complete(desk.store, name, entered["reason"])
        return f"Completed {name}."

    field = Field("reason", "Evidence", hint="What shows that the mission is done", prose=True)
    intro = ink(("It ends on your word, and cannot be reopened.", MUTED))
    return Form(f"Complete {name}?", [field], submit, desk.drafts[f"complete {name}"], intro)


def cancel_form(desk: Desk, mission: Mission) -> Form:
    name = mission.campaign.name

    async def submit(entered: Draft) -> str:
        how = entered.get("in_flight", "finish")
        stopping = await campaigns.cancel(
            desk.store, name, entered["reason"], now=how != "finish", discard_work=how == "discard"
        )
        also = f" Stopping {counted(len(stopping), 'item')}." if stopping else ""
        return f"Cancelled {name}.{also}"

    fields = [Field("reason", "Reason", hint="Why, for whoever reads this later", prose=True)]
    if mission.in_flight:
        fields.append(Field("in_flight", "In flight", choices=_IN_FLIGHT))
    intro = ink(("It cannot be reopened. What has landed stays.", MUTED))
    draft = desk.drafts[f"cancel {name}"]
    draft.pop("in_flight", None)  # Discarding is chosen afresh each time.
    return Form(f"Cancel {name}?", fields, submit, draft, intro)


def extension_fields(mission: Mission) -> list[Field]:
    more = escalations.suggested_extension(mission)
    fields = [Field("cycles", "Add cycles", str(more.cycles))] if more.cycles else []
    return fields + ([Field("usd", "Add dollars", f"{more.usd:.2f}")] if more.usd else [])


async def carry_on(store: Store, mission: Mission, decision: str, entered: Draft) -> str:
    more = Extension(
        whole_number(entered["cycles"], "Add cycles") if "cycles" in entered else 0,
        amount(entered["usd"], "Add dollars") if "usd" in entered else 0,
    )
    await escalations.carry_on(store, mission.campaign, decision, more)
    added = [counted(more.cycles, "more cycle") * bool(more.cycles)]
    added += [f"{cap(more.usd)} more"] if more.usd else []
    extra = " and ".join(filter(None, added))
    return f"{mission.campaign.name} carries on{f', with {extra}' * bool(extra)}."


def whole_number(text: str, label: str) -> int:
    digits = text.strip()
    if not (digits.isdecimal() and len(digits) < 10 and int(digits)):
        raise InvalidInput(f"{label}: give a whole number above 0.")
    return int(digits)


def amount(text: str, label: str) -> float:
    try:
        usd = float(text.strip().removeprefix("$"))
    except ValueError:
        usd = 0
    if not 0 < usd < math.inf:
        raise InvalidInput(f"{label}: give an amount above 0, like 5 or 2.50.")
    return usd
