"""Asking each shared question once, and only so many at a time. Pure.

The lists on the record are recomputed from the members' escalations after every change, so however
a member comes to be answered, it leaves its question.
"""

from collections.abc import Collection, Sequence
from datetime import datetime

from engine.formations.missions.initiative_state.snapshots import Snapshot
from stores.errors import Refused
from stores.missions.campaigns import Campaign
from stores.missions.initiatives import Initiative, SharedQuestion
from stores.text import digest

OUT_OF_CYCLES = "The cycle budget is spent. Authorize more cycles?"
_NEEDS_CYCLES = "campaign cycle budget exhausted"
_NEEDS_MORE_THAN_AN_ANSWER = ("campaign spend cap reached", "a cycle waits for")


def id_of(question: str) -> str:
    """Questions match whatever their case, spacing and closing punctuation."""
    return "q_" + digest(" ".join(question.casefold().split()).rstrip("?.! "))[:8]


def asked_by(campaign: Campaign) -> SharedQuestion | None:
    """None for an escalation that only the campaign's own controls can end."""
    stop = campaign.open_escalation
    if not (campaign.initiative and stop) or stop.reason.startswith(_NEEDS_MORE_THAN_AN_ANSWER):
        return None
    text = OUT_OF_CYCLES if stop.reason.startswith(_NEEDS_CYCLES) else stop.question or stop.reason
    return SharedQuestion(
        id=id_of(text),
        question=text,
        members=(campaign.name,),
        opened_at=stop.escalated_at,
        choices=stop.choices,
    )


def gathered(snapshot: Snapshot) -> Initiative:
    """An open question keeps its place and its age for as long as anyone asks it."""
    initiative, can_act = snapshot.initiative, snapshot.can_act
    known = (*initiative.open_questions, *initiative.deferred_questions)
    merged = {
        each.id: each.but(members=tuple(name for name in each.asked_of or () if name in can_act))
        for each in known
    }
    raised = filter(None, map(asked_by, snapshot.campaigns.values()))
    for each in sorted(raised, key=lambda question: question.opened_at):
        same = merged.get(each.id, each)
        merged[each.id] = same.but(
            members=tuple(dict.fromkeys((*same.members, *each.members))),
            choices=same.choices or each.choices,
        )
    standing_questions = [each for each in merged.values() if each.members or each.asked_of == ()]
    asked = () if initiative.status.has_ended else tuple(standing_questions)
    most = initiative.budget.max_open_questions
    return initiative.but(open_questions=asked[:most], deferred_questions=asked[most:])


def ask(
    initiative: Initiative,
    text: str,
    members: Sequence[str],
    now: datetime,
    choices: Sequence[str] = (),
) -> Initiative:
    """With no members it is about the initiative as a whole, and stops none of them."""
    id_ = id_of(text)
    questions = {each.id: each for each in initiative.open_questions}
    if id_ not in questions and len(questions) >= initiative.budget.max_open_questions:
        raise Refused(
            f"the open-question limit is reached ({len(questions)}); one must be answered first"
        )
    new = SharedQuestion(id=id_, question=text, opened_at=now, choices=tuple(choices))
    question = questions.get(id_, new)
    questions[id_] = question.but(
        members=tuple(dict.fromkeys((*question.members, *members))),
        asked_of=tuple(dict.fromkeys((*(question.asked_of or ()), *members))),
    )
    return initiative.but(open_questions=tuple(questions.values()))


def answered(question: SharedQuestion, members: Collection[str]) -> SharedQuestion:
    left = tuple(name for name in question.asked_of or () if name not in members)
    return question.but(asked_of=left or None)
