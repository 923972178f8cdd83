"""What an initiative's controls ask before they act."""

from collections.abc import Sequence

from engine.control.initiatives import controls
from engine.control.initiatives.controls import Decision
from engine.control.initiatives.views import Attention, Overview
from foundry_tui import initiative_wording as words
from foundry_tui.desk import Desk, Draft
from foundry_tui.ink import MUTED, ink
from foundry_tui.screens.dialogs.decision import Answer, DecisionForm, Question
from foundry_tui.screens.dialogs.form import Field, Form
from foundry_tui.screens.missions.forms import whole_number
from foundry_tui.screens.missions.initiative_page import background
from stores.errors import InvalidInput
from stores.initiative import Proposal, SharedQuestion
from stores.text import counted

_MORE_CYCLES = 2


def form_for(desk: Desk, need: Attention) -> DecisionForm:
    if isinstance(need.about, Proposal):
        return _confirmation_form(desk, need.overview, need.about)
    return _answer_form(desk, need, need.about)


def policy_form(desk: Desk, seen: Overview) -> DecisionForm:
    name, everyone = seen.initiative.name, seen.standing.can_act

    async def submit(answer: Answer) -> str:
        return await _decide(desk, seen, answer, answer.words)

    asked = "What must its members respect from now on?"
    question = Question(
        f"Decide for {name}", asked, (), background(seen)[1:], _cycles(seen), members=everyone
    )
    return DecisionForm(question, submit, desk.drafts[f"policy {seen.initiative.source}"])


def hold_form(desk: Desk, name: str, member: str) -> Form:
    async def submit(entered: Draft) -> str:
        await controls.hold(desk.store, name, member, entered["reason"], entered["until"].split())
        return f"Held {member}."

    fields = [
        Field("reason", "Reason", hint="Why it must wait", prose=True),
        Field("until", "Until", hint="MEMBER:MILESTONE, or leave empty to release it yourself"),
    ]
    return Form(f"Hold {member}", fields, submit, desk.drafts[f"hold {name} {member}"])


def cancel_form(desk: Desk, name: str) -> Form:
    async def submit(entered: Draft) -> str:
        await controls.cancel(desk.store, name, entered["reason"])
        return f"Cancelled {name}."

    field = Field("reason", "Reason", hint="Why, for whoever reads this later", prose=True)
    intro = ink(("Its campaigns are cancelled too. Running cycles finish.", MUTED))
    return Form(f"Cancel {name}?", [field], submit, desk.drafts[f"cancel initiative {name}"], intro)


def _answer_form(desk: Desk, need: Attention, asked: SharedQuestion) -> DecisionForm:
    seen = need.overview

    async def submit(answer: Answer) -> str:
        text = answer.in_words(asked.choices) or "More cycles are authorized."
        return await _decide(desk, seen, answer, text, [asked.id])

    question = Question(
        f"{seen.initiative.name} asks",
        asked.question,
        asked.choices,
        background(seen)[1:],
        _cycles(seen),
        optional=need.is_about_the_budget,
        members=seen.standing.can_act,
        reached=asked.members,
    )
    return DecisionForm(question, submit, desk.drafts[f"{seen.initiative.source} {asked.id}"])


def _confirmation_form(desk: Desk, seen: Overview, proposal: Proposal) -> DecisionForm:
    name = seen.initiative.name

    async def submit(answer: Answer) -> str:
        if answer.choice == 1:
            reason = answer.words or "Confirmed on the evidence of the proposal."
            await controls.complete(desk.store, name, reason, proposal.steer_id)
            return f"Completing {name}, if its evidence still holds."
        if not (answer.choice and answer.words):
            raise InvalidInput("Pick 1 to complete it, or 2 and say what is missing.")
        return await _decide(desk, seen, answer, f"Not done yet: {answer.words}")

    closes = f", and close {', '.join(proposal.closes)}" * bool(proposal.closes)
    question = Question(
        f"{name} looks done",
        f"Is the outcome met on {words.commits(proposal.commits)}?",
        (f"Yes: complete it{closes}", "Not yet: I will say what is missing"),
        background(seen)[1:],
        _cycles(seen),
    )
    return DecisionForm(question, submit, desk.drafts[f"confirm {name} {proposal.steer_id}"])


def _cycles(seen: Overview) -> list[Field]:
    return [] if seen.standing.cycles_left else [Field("cycles", "Add cycles", str(_MORE_CYCLES))]


async def _decide(
    desk: Desk, seen: Overview, answer: Answer, text: str, closes: Sequence[str] = ()
) -> str:
    """It closes no question but the one on the form, whatever has been asked since."""
    more = whole_number(answer.fields["cycles"], "Add cycles") if "cycles" in answer.fields else 0
    only = () if set(answer.members) == set(seen.standing.can_act) else answer.members
    decision = Decision(text, only, closes, more, answers=bool(closes))
    decided = await controls.decide(desk.store, seen.initiative.name, decision, carry_on=True)
    reached = ", ".join(decided.owner_decisions[-1].members) or decided.name
    extra = f", with {counted(more, 'more cycle')}" if more else ""
    return f"Decided for {reached}{extra}."
