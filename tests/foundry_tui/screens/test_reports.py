"""The Reports screen."""

from dataclasses import replace
from datetime import date, timedelta

from engine.control.upkeep.reports import list_reports
from foundry_tui.reading.markdown import render
from stores.formats import markdown
from tests.foundry_tui.support_schedule import SUMMARY, write_report
from tests.foundry_tui.support_seat import seated

HOSTILE = "[/] [@click=app.quit]x[/] \x1b]52;c;eA==\x07 \x1b[2J <b>bold</b> &#x202e;"


def plain(text, width=100):
    return [each.lead.plain + each.text.plain for each in render(text, width)]


async def test_every_kind_is_listed_newest_first(store):
    home = store.home
    write_report(home.audits / "runs/2027-03-09/summary.md", "", 6)
    write_report(home.audits / "runs/2027-03-09/summary-portal.md", "", 1)
    write_report(home.ops_digests / "2027-03-09.md", "", 3)
    for day, folder in enumerate([home.reconcile, home.supply_chain, home.triage, home.digests], 1):
        write_report(folder / f"2027-03-0{day}.md", "")
    for stray in ("notes.md", "2027-13-45.md", "2027-03-09.json"):
        write_report(home.digests / stray, "")
    found = await list_reports(store, 4)
    assert [str(it.path.relative_to(home.root)) for it in found.newest] == [
        "audits/runs/2027-03-09/summary-portal.md",
        "ops-digests/2027-03-09.md",
        "audits/runs/2027-03-09/summary.md",
        "digests/2027-03-04.md",
    ]
    assert (found.total, found.newest[0].title) == (7, "Nightly summary portal")
    earlier = replace(found.newest[0], path=home.audits / "runs/2027-03-09/summary-021428.md")
    assert earlier.title == "Nightly summary 02:14"


async def test_reports_arrive_live_and_older_ones_load_as_they_are_reached(store):
    async with seated(store) as seat:
        await seat.press("6")
        await seat.sees("reports appear here")
        for ago in range(150):
            day = date(2027, 3, 9) - timedelta(days=ago)
            write_report(store.home.digests / f"{day}.md", f"\ufeff# Written {ago} days ago\r\n")
        await seat.settle()
        await seat.sees("Reports 150", "│ Written 0 days ago")
        await seat.press("G")
        await seat.press("G")
        await seat.sees("Written 149 days ago")


def test_links_markup_and_control_codes_are_inert():
    [paragraph] = render(f"[here](https://example.com/x) ![pic](file.png) {HOSTILE}", 80)
    text = paragraph.text
    assert text.plain.startswith(
        "here (https://example.com/x) pic (file.png) [/] [@click=app.quit]x"
    )
    assert (text.plain.isprintable(), "<b>bold</b>" in text.plain) == (True, True)
    assert {span.style for span in text.spans} <= {"", "$text-muted"}


def test_what_a_report_escaped_reads_as_it_was_written():
    said = "1. *a* | `b` _c_ [d](e) &amp;"
    assert plain(markdown.table(["Said"], [[markdown.text(said)]])) == ["Said", said]


def test_a_table_without_room_becomes_records():
    assert "portal      improved   Split describe" in "\n".join(plain(SUMMARY))
    assert "portal\n  Outcome: improved\n  Detail: Split" in "\n".join(plain(SUMMARY, 40))
