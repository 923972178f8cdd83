"""Each control on a campaign: its key, what it asks first, and what it calls."""

from engine.control import Store, campaign_report, campaigns, missions
from engine.control.missions import Control, Mission
from foundry_tui.screens.dialogs.sending import SendingDialog
from foundry_tui.screens.live import LiveScreen
from foundry_tui.screens.missions import forms
from foundry_tui.screens.work.controls import Offer

CONTROLS = {
    Control.DECIDE: Offer("a", "Decide", "Answers it, or sets a policy"),
    Control.ADVANCE: Offer("s", "Advance", "Forms the next task, and runs it"),
    Control.RESUME: Offer("r", "Resume", "Carries on with no new decision"),
    Control.PAUSE: Offer("h", "Pause", "Starts no further cycle"),
    Control.COMPLETE: Offer("f", "Complete", "Ends it on your own evidence"),
    Control.CANCEL: Offer("c", "Cancel", "Ends it for good"),
}


def obstacle_to(control: Control, mission: Mission) -> str | None:
    campaign = mission.campaign
    if any(option.control is control for option in mission.options):
        return None
    return missions.refusal(campaign, control) or f"{campaign.name} is already {campaign.status}."


async def steer(screen: LiveScreen, control: Control, mission: Mission) -> None:
    desk, store, name = screen.desk, screen.store, mission.campaign.name

    async def ask(form: SendingDialog) -> None:
        await screen.app.push_screen(form, lambda _: screen.reload_before_the_next_key())

    match control:
        case Control.DECIDE:
            report = await campaign_report.report(store, name)
            if report.mission.campaign.open_escalation:
                await ask(forms.answer_form(desk, report, screen.size.width))
            else:
                await ask(forms.policy_form(desk, name))
        case Control.ADVANCE:
            screen.attempt(_advance(store, name))
        case Control.RESUME if mission.needs_cycles or mission.needs_money:
            await ask(forms.resume_form(store, mission))
        case Control.RESUME:
            screen.attempt(forms.carry_on(store, mission, "", {}))
        case Control.PAUSE:
            screen.attempt(_pause(store, mission))
        case Control.COMPLETE:
            await ask(forms.complete_form(desk, name))
        case Control.CANCEL:
            await ask(forms.cancel_form(desk, mission))


async def _advance(store: Store, name: str) -> str:
    advanced = await campaigns.advance(store, name)
    return f"Advancing {name}." if advanced.dispatched else f"{name} has work in flight already."


async def _pause(store: Store, mission: Mission) -> str:
    await campaigns.pause(store, mission.campaign.name)
    cycle = mission.in_flight and mission.in_flight.cycle
    return f"Paused {mission.campaign.name}." + f" Cycle {cycle} will finish." * bool(cycle)
