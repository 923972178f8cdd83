"""The keys of a campaign's controls, put to their nearest use on an initiative, and their forms."""

from collections.abc import Awaitable, Sequence

from engine.control.campaigns.missions import CampaignControl
from engine.control.initiatives import controls
from engine.control.initiatives.controls import OwnerRuling
from engine.control.initiatives.views import Attention, MemberView, Overview, needs_of, overview
from foundry_tui import initiative_wording as words
from foundry_tui.app_state import AppState, Draft
from foundry_tui.screens.dialogs.decision import DecisionForm, OwnerAnswer, OwnerQuestion
from foundry_tui.screens.dialogs.form import Field, Form, whole_number
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.missions.initiative_page import background
from foundry_tui.styles import MUTED, styled
from stores.errors import InvalidInput
from stores.missions.initiatives import CompletionProposal, SharedQuestion
from stores.text import counted

_MORE_CYCLES = 2


def form_for(app_state: AppState, need: Attention) -> DecisionForm:
    if isinstance(need.about, CompletionProposal):
        return _confirmation_form(app_state, need.overview, need.about)
    return _answer_form(app_state, need, need.about)


def policy_form(app_state: AppState, seen: Overview) -> DecisionForm:
    name, everyone = seen.initiative.name, seen.standing.can_act

    async def submit(answer: OwnerAnswer) -> str:
        return await _decide(app_state, seen, answer, answer.words)

    asked = "What must its members respect from now on?"
    question = OwnerQuestion(
        f"Decide for {name}", asked, (), background(seen)[1:], _cycles(seen), members=everyone
    )
    return DecisionForm(question, submit, app_state.drafts[f"policy {seen.initiative.source}"])


def hold_form(app_state: AppState, name: str, member: str) -> Form:
    async def submit(entered: Draft) -> str:
        await controls.hold(
            app_state.store, name, member, entered["reason"], entered["until"].split()
        )
        return f"Held {member}."

    fields = [
        Field("reason", "Reason", hint="Why it must wait", prose=True),
        Field("until", "Until", hint="MEMBER:MILESTONE, or leave empty to release it yourself"),
    ]
    return Form(f"Hold {member}", fields, submit, app_state.drafts[f"hold {name} {member}"])


def cancel_form(app_state: AppState, name: str) -> Form:
    async def submit(entered: Draft) -> str:
        await controls.cancel(app_state.store, name, entered["reason"])
        return f"Cancelled {name}."

    field = Field("reason", "Reason", hint="Why, for whoever reads this later", prose=True)
    intro = styled(("Its campaigns are cancelled too. Running cycles finish.", MUTED))
    return Form(
        f"Cancel {name}?", [field], submit, app_state.drafts[f"cancel initiative {name}"], intro
    )


def _answer_form(app_state: AppState, need: Attention, asked: SharedQuestion) -> DecisionForm:
    seen = need.overview

    async def submit(answer: OwnerAnswer) -> str:
        text = answer.in_words(asked.choices) or "More cycles are authorized."
        return await _decide(app_state, seen, answer, text, [asked.id])

    question = OwnerQuestion(
        f"{seen.initiative.name} asks",
        asked.question,
        asked.choices,
        background(seen)[1:],
        _cycles(seen),
        optional=need.is_about_the_budget,
        members=seen.standing.can_act,
        reached=asked.members,
    )
    return DecisionForm(question, submit, app_state.drafts[f"{seen.initiative.source} {asked.id}"])


def _confirmation_form(
    app_state: AppState, seen: Overview, proposal: CompletionProposal
) -> DecisionForm:
    name = seen.initiative.name

    async def submit(answer: OwnerAnswer) -> str:
        if answer.choice == 1:
            reason = answer.words or "Confirmed on the evidence of the proposal."
            await controls.complete(app_state.store, name, reason, proposal.steer_id)
            return f"Completing {name}, if its evidence still holds."
        if not (answer.choice and answer.words):
            raise InvalidInput("Pick 1 to complete it, or 2 and say what is missing.")
        return await _decide(app_state, seen, answer, f"Not done yet: {answer.words}")

    closes = f", and close {', '.join(proposal.closes)}" * bool(proposal.closes)
    question = OwnerQuestion(
        f"{name} looks done",
        f"Is the outcome met on {words.commits(proposal.commits)}?",
        (f"Yes: complete it{closes}", "Not yet: I will say what is missing"),
        background(seen)[1:],
        _cycles(seen),
    )
    return DecisionForm(question, submit, app_state.drafts[f"confirm {name} {proposal.steer_id}"])


def _cycles(seen: Overview) -> list[Field]:
    return [] if seen.standing.cycles_left else [Field("cycles", "Add cycles", str(_MORE_CYCLES))]


async def _decide(
    app_state: AppState, seen: Overview, answer: OwnerAnswer, text: str, closes: Sequence[str] = ()
) -> str:
    """It closes no question but the one on the form, whatever has been asked since."""
    more = whole_number(answer.fields["cycles"], "Add cycles") if "cycles" in answer.fields else 0
    only = () if set(answer.members) == set(seen.standing.can_act) else answer.members
    decision = OwnerRuling(text, only, closes, more, answers=bool(closes))
    decided = await controls.decide(app_state.store, seen.initiative.name, decision, carry_on=True)
    reached = ", ".join(decided.owner_decisions[-1].members) or decided.name
    extra = f", with {counted(more, 'more cycle')}" if more else ""
    return f"Decided for {reached}{extra}."


def obstacle_to(control: CampaignControl, seen: Overview, member: MemberView | None) -> str | None:
    """`member` is the selected one, if the owner is among them."""
    initiative = seen.initiative
    if initiative.status.has_ended:
        return f"{initiative.name} is {initiative.status}."
    if control is CampaignControl.COMPLETE and (
        seen.is_closing or not initiative.completion_proposal
    ):
        return "There is no proposal to confirm. Steering makes one when the evidence holds."
    if control in (CampaignControl.PAUSE, CampaignControl.RESUME) and member is None:
        return "That is for one member. Press enter, and pick it."
    if control is CampaignControl.RESUME and member and not member.held:
        return f"{member.name} is not held."
    if control is CampaignControl.CANCEL and member:
        return f"To cancel {member.name} alone, open it. For the whole initiative, press esc first."
    return None


async def steer(
    screen: LiveScreen, control: CampaignControl, seen: Overview, member: MemberView | None
) -> None:
    app_state, name = screen.app_state, seen.initiative.name
    # A toast can be ahead of the screen, and keys meant as an answer must not become a policy.
    seen = await overview(app_state.store, name)
    needs = needs_of(seen)

    async def then(work: Awaitable[object], said: str) -> str:
        await work
        return said

    match control:
        case CampaignControl.DECIDE | CampaignControl.COMPLETE if needs:
            await screen.open_form(form_for(app_state, needs[0]))
        case CampaignControl.DECIDE:
            await screen.open_form(policy_form(app_state, seen))
        case CampaignControl.ADVANCE:
            pinned = member.name if member else None
            said = f"Assessing {name}{f', for {pinned}' * bool(pinned)}."
            screen.attempt(then(controls.advance(app_state.store, name, pinned), said))
        case CampaignControl.PAUSE if member:
            await screen.open_form(hold_form(app_state, name, member.name))
        case CampaignControl.RESUME if member:
            release = controls.release(app_state.store, name, member.name)
            screen.attempt(then(release, f"Released {member.name}."))
        case CampaignControl.CANCEL:
            await screen.open_form(cancel_form(app_state, name))
