"""Answering a question."""

import pytest

from engine.control.work import item_controls, queue
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.screens.dialogs.decision import DecisionForm, OwnerAnswer, OwnerQuestion
from stores.errors import Refused
from stores.work.items import State
from tests.foundry_tui.support_ledger import add, work_item
from tests.foundry_tui.support_seat import seated
from tests.support.engine import finished
from tests.support.waiting import eventually
from tests.support.world import COMPLETE, QUESTION


@pytest.fixture
async def question(store, repo):
    asks = work_item("Job", State.NEEDS_DECISION, reason="Which?", options=("Left", "Right"))
    return (await add(store, asks))[0]


async def ruling(store, world, item):
    follow_up = (await queue.detail(store, item.id)).row.follow_up
    return world.events("execution_requested")[-1]["payload"]["guidance"][-1] if follow_up else None


async def test_a_2_enter_answers_and_the_work_continues(store, world, repo):
    world.agent(review=QUESTION)
    asked = world.task(code=3)["id"]
    await add(store, work_item("A newer failure", State.FAILED))
    barrier = world.barrier()
    world.agent(f"{barrier}; echo dropped > format.txt", COMPLETE)
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("a", "2", "enter")
        await seat.sees("Needs you 1", "Running 1")
        barrier.open()
        follow_up = await finished(store, (await queue.detail(store, asked)).row.follow_up)
    assert "the owner answered: Drop it" in world.prompt(follow_up.id)
    assert repo.show("format.txt") == "dropped"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ([*"keep 1 of each"], "keep 1 of each"),
        (["1", *"for now"], "Left\n\nfor now"),
        (["up"], "Right"),
    ],
)
async def test_an_answer_is_a_choice_or_words_or_both(store, world, question, keys, said):
    async with seated(store) as seat:
        await seat.press("a", *keys, "enter")
        assert (await ruling(store, world, question)).endswith(f"answered: {said}")


async def test_nothing_is_picked_until_the_owner_picks(store, world, question):
    async with seated(store) as seat:
        await seat.press("a", "enter")
        await seat.sees("Pick a choice by its digit")
        assert await ruling(store, world, question) is None


async def test_the_draft_survives_updates_closing_and_a_refusal(store, question):
    async with seated(store) as seat:
        await seat.press("a", "2", *"but gently")
        await add(store, work_item("Another", State.FAILED, reason="It broke"))
        await seat.is_told("It broke")
        await seat.press("escape", "a")
        await item_controls.close(store, [question.id], "Closed from elsewhere")
        await seat.press("enter")
        await seat.sees("is cancelled, and decide needs a question", "● 2", "but gently")


async def test_any_kind_of_question_can_use_the_form(store):
    answers, draft = [], {}

    async def submit(answer):
        answers.append(answer)
        if len(answers) == 1:
            raise Refused("The budget is spent.")

    async with seated(store) as seat:
        await seat.app.push_screen(
            DecisionForm(OwnerQuestion("A campaign", "How far?"), submit, draft)
        )
        await seat.press(*"3 more", "enter")
        await seat.sees("The budget is spent.")
        await seat.press("enter")
        await eventually(lambda: not isinstance(seat.screen, DecisionForm))
    assert (answers, draft) == ([OwnerAnswer(None, "3 more")] * 2, {})
