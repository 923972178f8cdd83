"""The keys of a campaign's controls, put to their nearest use on an initiative."""

from collections.abc import Awaitable

from engine.control.initiatives import controls
from engine.control.initiatives.views import MemberView, Overview, needs_of, overview
from engine.control.missions import Control
from foundry_tui.screens.dialogs.sending import SendingDialog
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.missions import initiative_forms as forms


def obstacle_to(control: Control, seen: Overview, member: MemberView | None) -> str | None:
    """`member` is the selected one, if the owner is among them."""
    initiative = seen.initiative
    if initiative.status.has_ended:
        return f"{initiative.name} is {initiative.status}."
    if control is Control.COMPLETE and (seen.is_closing or not initiative.completion_proposal):
        return "There is no proposal to confirm. Steering makes one when the evidence holds."
    if control in (Control.PAUSE, Control.RESUME) and member is None:
        return "That is for one member. Press enter, and pick it."
    if control is Control.RESUME and member and not member.held:
        return f"{member.name} is not held."
    if control is Control.CANCEL and member:
        return f"To cancel {member.name} alone, open it. For the whole initiative, press esc first."
    return None


async def steer(
    screen: LiveScreen, control: Control, seen: Overview, member: MemberView | None
) -> None:
    desk, name = screen.desk, seen.initiative.name
    # A toast can be ahead of the screen, and keys meant as an answer must not become a policy.
    seen = await overview(desk.store, name)
    needs = needs_of(seen)

    async def ask(form: SendingDialog) -> None:
        await screen.app.push_screen(form, lambda _: screen.reload_before_the_next_key())

    async def then(work: Awaitable[object], said: str) -> str:
        await work
        return said

    match control:
        case Control.DECIDE | Control.COMPLETE if needs:
            await ask(forms.form_for(desk, needs[0]))
        case Control.DECIDE:
            await ask(forms.policy_form(desk, seen))
        case Control.ADVANCE:
            pinned = member.name if member else None
            said = f"Assessing {name}{f', for {pinned}' * bool(pinned)}."
            screen.attempt(then(controls.advance(desk.store, name, pinned), said))
        case Control.PAUSE if member:
            await ask(forms.hold_form(desk, name, member.name))
        case Control.RESUME if member:
            release = controls.release(desk.store, name, member.name)
            screen.attempt(then(release, f"Released {member.name}."))
        case Control.CANCEL:
            await ask(forms.cancel_form(desk, name))
