"""Writing campaigns, outages and costs straight into a home, for tests of how they are shown."""

from datetime import timedelta
from unittest import mock

from stores import events, times
from stores.events import Envelope, Filing
from stores.missions import campaigns
from stores.missions.campaigns import Campaign, CampaignStatus, Escalation, OwnerDecision
from stores.text import digest
from stores.work import outages, sessions
from stores.work.items import Kind, State
from stores.work.outages import Outage
from stores.work.sessions import AgentSession, Basis, Cost, Usage
from stores.work.source import Source, SourceKind
from tests.foundry_tui.support_ledger import file, work_item
from tests.support.campaigns import definition

ZERO_OR_NOT = ("Yes, refuse the file", "No, it means not weighed yet")


def ago(**span):
    return times.now() - timedelta(**span)


def campaign(**fields):
    return Campaign.model_validate(definition(**fields))


def escalated(reason, question=None, choices=(), at=None, **fields):
    stop = Escalation(
        reason=reason,
        escalated_at=at or times.now(),
        cycles_completed=0,
        cycles_landed=0,
        question=question,
        choices=choices,
    )
    return campaign(
        status=CampaignStatus.ESCALATED, status_reason=reason, open_escalation=stop, **fields
    )


def item_of(owner, cycle, objective, state, **fields):
    """With no cycle, a formation."""
    return work_item(objective, state, project=owner.project, **fields).but(
        campaign=owner.name,
        kind=Kind.CAMPAIGN_CYCLE if cycle else Kind.WORKFLOW,
        source=Source(kind=SourceKind.CAMPAIGN, ref=owner.name, cycle=cycle),
    )


def formed(tx, owner, decision, reason, minutes_ago=0, **facts):
    objective = f"Decide the next step of {owner.name} ({minutes_ago})"
    item = file(tx, item_of(owner, None, objective, State.LANDED, minutes_ago=minutes_ago))
    payload = {"decision": decision, "reason": reason, **facts}
    envelope = Envelope(project=item.project, trace_id=item.trace_id, span_id=item.id[-16:])
    with mock.patch.object(times, "now", return_value=item.started_at):
        events.append(tx, "campaign_advance_completed", payload, envelope, Filing(item_id=item.id))
    return item


def ran(tx, item, stage, usd, basis=Basis.PROVIDER_REPORTED, provider="claude", **cost):
    """A cost of None is unmeasured, unless `basis` says that it is partly priced."""
    measured = usd is not None or basis is Basis.PARTIALLY_PRICED
    session = AgentSession(
        id=digest(item.id + stage),
        item_id=item.id,
        project=item.project,
        campaign=item.campaign,
        provider=provider,
        stream="command",
        stage=stage,
        transcript="/nowhere",
        started_at=item.started_at,
        ended_at=item.started_at + timedelta(seconds=90),
        status="ok",
        usage=Usage(output_tokens=round((usd or 1) * 52_000)) if measured else None,
        cost=Cost(list_usd=usd, basis=basis if measured else Basis.UNMEASURED, **cost),
    )
    sessions.save(tx, session)


def outage(provider, message, **fields):
    return Outage(
        **{"kind": "authentication", "since": times.now()} | fields,
        provider=provider,
        message=message,
    )


async def save(store, *records):
    def write(tx):
        for each in records:
            {Campaign: campaigns.save, Outage: outages.save}.get(type(each), file)(tx, each)

    await store.db.transaction(write)


async def set_up_campaigns(store):
    """To go with the fixed morning."""
    gate = {"name": "done 1", "command": "pytest tests/carriers", "required": True}
    red = gate | {"passed": False, "exit_code": 1, "output": "FAILED test_zero_weight\n1 failed"}
    asks = escalated(
        "a cycle needs your decision",
        "Is a weight of zero an error?",
        ZERO_OR_NOT,
        ago(hours=3),
        name="safe-import",
        project="parcel-cli",
        mission="Any carrier's export imports without losing a record.",
        done_evidence=[
            {"kind": "review", "statement": "Every refused line is named, with its cause."},
            {"kind": "gate", "command": gate["command"]},
        ],
        budget={"max_cycles": 3, "max_usd": 5},
        cycles_completed=3,
        cycles_landed=1,
        owner_decisions=[
            OwnerDecision(decision="Keep grams.", authorized_by="Owner", decided_at=ago(hours=9))
        ],
    )
    cycles = [
        ("Accept quoted fields", State.CANCELLED, "defect", 0.84),
        ("Mend quotes at the end of a line", State.LANDED, "complete", 1.10),
        ("Refuse impossible weights", State.NEEDS_DECISION, "blocked_on_decision", 0.31),
    ]
    reasons = [
        "Two carriers quote their fields, and the importer splits inside the quotes.",
        "Review found that a closing quote before a newline is kept.",
        "Quoting holds on trunk. Negative weights still import.",
    ]

    def write(tx):
        for number, (objective, state, verdict, usd) in enumerate(cycles, start=1):
            then = 420 - 60 * number
            formation = formed(tx, asks, "advance", reasons[number - 1], then, gate_results=[red])
            cycle = item_of(asks, number, objective, state, minutes_ago=then - 5, verdict=verdict)
            ran(tx, formation, "formation", 0.08)
            ran(tx, file(tx, cycle), "execution", usd)
        formed(tx, asks, "escalate", asks.status_reason, 180)
        for days, usd in enumerate([6.4, 2.15, None, 0, 9.8, 3.3], start=1):
            if usd != 0:
                old = work_item(
                    f"Day {days}", State.LANDED, project="portal", minutes_ago=days * 1440
                )
                ran(tx, old, "execution", usd, provider="claude" if usd else "my-agent")
                if days == 2:
                    unpriced = {"provider": "codex", "unpriced_models": ("next-model",)}
                    ran(tx, old, "review", 0.4, Basis.PARTIALLY_PRICED, **unpriced)

    await store.db.transaction(write)
    await save(
        store,
        asks,
        campaign(
            name="plain-words",
            project="portal",
            status=CampaignStatus.COMPLETED,
            cycles_completed=2,
        ),
        campaign(name="json-settings", project="config-kit"),
        outage("codex", "Not logged in. Run `codex login`.", since=ago(minutes=50)),
    )
