"""A home with a year of heavy use behind it."""

from stores import marks
from stores.missions import campaigns
from stores.missions.campaigns import CampaignStatus
from stores.work.items import State
from tests.foundry_tui.support_campaigns import campaign, item_of, ran
from tests.foundry_tui.support_ledger import file, work_item

ITEMS, EVENTS = 100_000, 1_000_000
CAMPAIGNS, CYCLES = 100, 10


def past(number):
    return work_item(f"Past job {number}.", State.LANDED, minutes_ago=number + 1, reason="landed")


def write_history(tx):
    for number in range(ITEMS):
        ran(tx, file(tx, past(number)), "execution", 0.01)
    for number in range(CAMPAIGNS):
        ended = {"status": CampaignStatus.COMPLETED, "cycles_completed": CYCLES}
        campaigns.save(
            tx, each := campaign(name=f"c{number:03}", mission=f"Aim {number}.", **ended)
        )
        for cycle in range(1, CYCLES + 1):
            item = item_of(
                each, cycle, f"{each.name} {cycle}", State.LANDED, minutes_ago=ITEMS // 2
            )
            ran(tx, file(tx, item), "execution", 0.01)
    for copy in range(EVENTS // ITEMS - 1):
        tx.execute(
            "INSERT INTO events (id, event_type, project, trace_id, item_id, body)"
            " SELECT id || ?, event_type, project, trace_id, item_id, body"
            " FROM events WHERE seq <= ?",
            (copy, ITEMS),
        )
    marks.put(tx, "exported_seq", EVENTS)
