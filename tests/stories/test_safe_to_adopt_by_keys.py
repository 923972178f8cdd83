"""A bounded mission is started, answered and proved without leaving the control centre."""

from engine.control.campaigns import missions
from foundry_tui.embedded_engine import EngineMode
from stores.missions.campaigns import CampaignStatus
from tests.foundry_tui.support_seat import seated
from tests.support.campaigns import DONE, advance, costs, in_turn, proved
from tests.support.world import COMPLETE, DEFECT, QUESTION

OBJECTIVES = ("Check formats", "Mend the diagnostic", "Connect the tests", "Keep the old format")


async def test_make_a_tool_safe_to_adopt(store, world):
    repo = world.project("config-kit")
    repo.git("config", "user.name", "The Owner")
    world.agent(
        proved(f'{costs(0.5)}; touch "$FOUNDRY_WORK_ITEM"'),
        in_turn(DEFECT, COMPLETE, QUESTION, COMPLETE),
        formation=in_turn(*map(advance, OBJECTIVES), DONE),
    )
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("2", "N", *"adopt", "tab", "tab", *"Easy to adopt", "tab")
        await seat.press(*"Old files load", "enter")
        await seat.sees("1 ✗ defect")
        await seat.sees("2 ✓ landed", "3 ? asked", "Escalated")

        await seat.press("1")
        await seat.sees("Escalated", "Needs you 1", "Keep the old format?", "3 ? asked", "3/3")
        await seat.press("a", "1")
        await seat.sees("Add cycles 2")
        await seat.press("enter", "2")
        await seat.sees("Completed", "4 ✓ landed", "4/5 · 2 landed", "All of it holds.", "≥$2.00")
        await seat.press("1")
        await seat.sees("Nothing needs you", "today ≥$2.00")

    campaign = (await missions.mission(store, "adopt")).campaign
    assert (campaign.status, campaign.mission) == (CampaignStatus.COMPLETED, "Easy to adopt")
    assert [evidence.statement for evidence in campaign.done_evidence] == ["Old files load"]
    [ruling] = campaign.owner_decisions
    assert (ruling.decision, ruling.authorized_by) == ("Keep it", "The Owner")
    assert repo.subjects() == ["Keep the old format", "Mend the diagnostic", "Start"]
    assert len([name for name in repo.files() if name.startswith("wi_")]) == 4
