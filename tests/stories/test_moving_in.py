"""Opening the very home that the Rust Foundry kept."""

from engine.control.importing import OldHome
from tests.foundry_tui.support_seat import seated
from tests.support.rust_home import TRACE, event, item, item_id, write_home


def test_a_rust_home_is_noticed_until_it_is_imported(world):
    logged = [event(n, name, trace_id=TRACE) for n, name in enumerate(["greet_requested", "end"])]
    home = write_home(world.home.root, [item(1, "running")], [*logged, b"{cut"])
    assert f"`foundry import {home}`" in world.foundry("queue", "--json").err

    said = world.foundry("import", home).out

    assert "events/2026-03.jsonl, line 3: not JSON" in said
    assert "1 unfinished item failed" in said
    listed = world.foundry("queue", "--json")
    assert ([it["state"] for it in listed.json["items"]], listed.err) == (["failed"], "")
    trace = world.foundry("trace", TRACE).out.splitlines()
    assert [line.split()[1] for line in trace] == ["greeting_requested", "end"]
    assert world.processes() == []


async def test_the_control_centre_suggests_it_and_then_shows_the_work(store):
    home = write_home(store.home.root, [item(1, "needs_decision", reason="Grams or ounces?")])
    async with seated(store) as seat:
        await seat.sees("This home holds the Rust Foundry's work")
        await OldHome.at(store, home).bring_in()
        await seat.press("1")
        await seat.sees("Grams or ounces?")
        assert (seat.selected, "Rust Foundry" in seat.text()) == (item_id(1), False)
