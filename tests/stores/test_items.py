"""Linked items are one piece of work, whether they are saved today or found in a released home."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from stores import events, migrations
from stores.events import Envelope, Filing
from stores.work import items
from stores.work.items import EVERY_PIECE, Section, State
from stores.work.source import Source, SourceKind
from tests.foundry_tui.support_ledger import work_item

WORK = {"preservation_ref": "foundry-task/work"}
PRESERVED, FAILED, LANDED = (State.PRESERVED, WORK), (State.FAILED, {}), (State.LANDED, {})
QUEUED, RUNNING = (State.QUEUED, {}), (State.RUNNING, {})
ASKED, CANCELLED = (State.NEEDS_DECISION, {}), (State.CANCELLED, {})

# Each item resumes the one before. The number says which of them leads.
CHAINS = {
    "alone": ([PRESERVED], 0),
    "tried three times": ([PRESERVED, PRESERVED, PRESERVED], 2),
    "follow-up queued": ([PRESERVED, QUEUED], 1),
    "follow-up running": ([ASKED, PRESERVED, RUNNING], 2),
    "follow-up cancelled": ([PRESERVED, CANCELLED], 0),
    "follow-up stopped": ([PRESERVED, (State.CANCELLED, WORK)], 0),
    "follow-up failed with no work": ([PRESERVED, FAILED], 0),
    "follow-up failed with work": ([PRESERVED, (State.FAILED, WORK)], 1),
    "follow-up asks": ([PRESERVED, ASKED], 1),
    "never any work": ([FAILED, FAILED], 1),
    "landed in the end": ([(State.LANDED, WORK), CANCELLED, LANDED], 2),
    "landed by hand": ([LANDED, (State.CANCELLED, WORK)], 0),
    "closed": ([(State.CANCELLED, WORK), CANCELLED], 0),
}


def chain(name, steps):
    made = []
    for n, (state, outcome) in enumerate(steps):
        item = work_item(f"{name} {n}", state, minutes_ago=60 - n, **outcome)
        made.append(item.but(resumes=made[-1].id if made else None))
    return made


def leads(tx, only=EVERY_PIECE):
    return [it.objective for section in Section for it in items.in_section(tx, section, only)]


def as_released(store, linked, requests=None):
    store.home.create()
    with closing(sqlite3.connect(store.home.database)) as tx:
        tx.executescript(f"{migrations._SCRIPTS[0].read_text()}; PRAGMA user_version = 1")
        for item in linked:
            request, envelope = (requests or {}).get(item.id, {}), Envelope(project=item.project)
            root = events.append(tx, "execution_requested", request, envelope, Filing())
            row = (item.id, item.project, item.state, item.state.section, 0, 0, None, root.id, None)
            tx.execute(f"INSERT INTO items VALUES ({'?, ' * 10}?)", (*row, "", item.to_text()))
        tx.commit()


@pytest.fixture(params=["saved", "saved newest first", "migrated"])
def keep(request, store):
    async def keep(linked):
        if request.param == "migrated":
            return as_released(store, linked)
        ordered = linked if request.param == "saved" else linked[::-1]
        return await store.db.transaction(lambda tx: [items.save(tx, it) for it in ordered])

    return keep


async def test_one_item_leads_each_piece(store, keep):
    chains = {name: chain(name, steps) for name, (steps, _) in CHAINS.items()}
    await keep([item for linked in chains.values() for item in linked])

    assert sorted(await store.db.read(leads)) == sorted(f"{k} {n}" for k, (_, n) in CHAINS.items())
    for linked in chains.values():
        last = linked[-1].id
        assert await store.db.read(lambda tx, last=last: items.piece_of(tx, last)) == linked[0].id
        assert await store.db.read(lambda tx, last=last: items.in_piece(tx, last)) == linked


async def test_reverts_and_second_tries_join_a_piece_and_new_objectives_do_not(store, keep):
    first, one_try = chain("first", [LANDED, CANCELLED])
    another = work_item("another try", State.LANDED, minutes_ago=9).but(resumes=first.id)
    revert = work_item("revert", State.FAILED, minutes_ago=8).but(reverts=another.id)
    sequel = work_item("sequel", State.QUEUED).but(continues=(revert.id,))
    orphan = work_item("orphan", State.LANDED).but(resumes="wi_never_imported")
    await keep([first, one_try, another, revert, sequel, orphan])

    assert await store.db.read(leads) == ["sequel", "revert", "orphan"]
    whole = await store.db.read(lambda tx: items.in_piece(tx, first.id))
    assert whole == [first, one_try, another, revert]


async def test_a_piece_is_found_by_the_words_and_source_of_any_of_its_items(store):
    first, second, third = chain("parser", [PRESERVED] * 3)
    nightly = Source(kind=SourceKind.SENTINEL, ref="nightly")
    linked = [first.but(source=nightly), second.but(note="Mind the Straße"), third]
    await store.db.transaction(lambda tx: [items.save(tx, it) for it in linked])

    def found(**wanted):
        return store.db.read(lambda tx: leads(tx, replace(EVERY_PIECE, **wanted)))

    assert await found(text=f"STRASSE {first.id}") == await found(source=nightly) == ["parser 2"]
    assert await found(text="strasse lexer") == []


async def test_a_released_homes_notes_are_shown_once_and_can_be_searched(store):
    linked = chain("parser", [PRESERVED] * 5)
    requests = [
        {},
        {"guidance": ["Use the Ångström table"]},
        {"guidance": ["Use the Ångström table"]},
        {"guidance": ["Use the Ångström table", "[1, 2]"]},
        {"resumes": {"answer": "Ship it"}},
    ]
    as_released(store, linked, {it.id: asked for it, asked in zip(linked, requests, strict=True)})

    notes = [it.note for it in await store.db.read(lambda tx: items.in_piece(tx, linked[0].id))]
    assert notes == [None, "Use the Ångström table", None, "[1, 2]", "Ship it"]
    only = replace(EVERY_PIECE, text="ÅNGSTRÖM")
    assert await store.db.read(lambda tx: leads(tx, only)) == ["parser 4"]


async def test_a_count_without_chores_agrees_with_the_list(store):
    deciding = Source(kind=SourceKind.CAMPAIGN, ref="tidy")
    saved = [
        work_item("A task", State.LANDED),
        work_item("A cycle", State.LANDED).but(source=deciding.but(cycle=1)),
        work_item("A report", State.LANDED).but(routine=True),
        work_item("A chore twice over", State.LANDED).but(routine=True, source=deciding),
        work_item("A report that failed", State.FAILED).but(routine=True),
    ]
    await store.db.transaction(lambda tx: [items.save(tx, each) for each in saved])

    def count_and_list(tx):
        only = replace(EVERY_PIECE, chores=False)
        listed = items.in_section(tx, Section.SETTLED, only)
        return items.count(tx, Section.SETTLED, only), sorted(it.objective for it in listed)

    assert await store.db.read(count_and_list) == (2, ["A cycle", "A task"])


@pytest.mark.parametrize("few", [0, 500])
async def test_a_search_of_the_history_finds_just_what_has_its_words(store, monkeypatch, few):
    """With none counting as few, only a word that nothing has is answered from the index."""
    monkeypatch.setattr(items.table, "_FEW", few)
    first, second = chain("parser", [CANCELLED, LANDED])
    odd = work_item('Say "hi" to a*b, NOT 日本語', State.LANDED)
    saved = [first.but(note="Mind the Straße"), second, odd.but(reason="stale"), odd]
    await store.db.transaction(lambda tx: [items.save(tx, it) for it in saved])
    await store.db.transaction(
        lambda tx: tx.execute("UPDATE items SET words = words || ' moved' WHERE id = ?", (odd.id,))
    )

    def found(text):
        only = replace(EVERY_PIECE, text=text)
        return store.db.read(
            lambda tx: [it.id for it in items.in_section(tx, Section.SETTLED, only)]
        )

    for text in ('"HI"', "a*b not", "日本語", "hi", "moved"):
        assert await found(text) == [odd.id], text
    assert await found(f"STRASSE {second.id}") == [second.id]
    for text in ("stale", "strasse say", "a*c", "say\0"):
        assert await found(text) == [], text


async def test_a_released_homes_history_can_be_searched(store):
    as_released(store, chain("parser", [LANDED]))
    with closing(sqlite3.connect(store.home.database)) as released, released:
        released.execute("UPDATE items SET words = 'parser'")
    only = replace(EVERY_PIECE, text="parse")
    assert await store.db.read(lambda tx: leads(tx, only)) == ["parser 0"]
