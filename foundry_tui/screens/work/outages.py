"""Saying that a provider works again."""

from engine.control import Store
from engine.control.host import providers
from foundry_tui.reading.passages import GAP, quote
from foundry_tui.screens.dialogs.decision import DecisionForm, OwnerAnswer, OwnerQuestion
from foundry_tui.screens.work.needs import ABOUT_AN_OUTAGE
from foundry_tui.styles import BAD
from stores.work.outages import Outage


def outage_form(store: Store, outage: Outage) -> DecisionForm:
    async def submit(answer: OwnerAnswer) -> str:
        if answer.choice == 1:
            return f"Work that needs {outage.provider} still waits."
        return await restore(store, outage)

    choices = ("Not yet: keep its work waiting", "Yes: carry on with its work")
    known = [quote(outage.message, BAD), GAP, *ABOUT_AN_OUTAGE]
    asked = f"Does {outage.provider} work again?"
    question = OwnerQuestion(
        f"{outage.provider} is unavailable", asked, choices, known, in_words=False
    )
    return DecisionForm(question, submit, {})


async def restore(store: Store, outage: Outage) -> str:
    await providers.restore(store, outage.provider)
    return f"Work that waits for {outage.provider} carries on."
