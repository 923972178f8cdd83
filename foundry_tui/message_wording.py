"""How a message to an agent reads, on screen and on the command line alike."""

from stores.work.items import Section, WorkItem
from stores.work.looks import Deed, Look
from stores.work.messages import Message

_DEEDS = {
    None: "woke",
    Deed.NOTHING: "let it be",
    Deed.MESSAGE: "advised",
    Deed.INTERRUPT: "interrupted",
    Deed.STOP: "stopped it",
    Deed.FAILED: "could not look",
    Deed.SPENT: "looks no more",
}


def deed(look: Look) -> str:
    return f"{'Foundry' if look.by_rule else 'Supervisor'} {_DEEDS[look.deed]}"


def occasion(look: Look) -> str:
    """Why it woke, and whether the agent has heard."""
    heard = "received" if look.received_by else "not received"
    return "; ".join(filter(None, ["" if look.by_rule else look.cause, heard * look.speaks]))


def speaker(message: Message) -> str:
    return "You answered" if message.answers else "You interrupted" if message.urgent else "You"


def status(message: Message) -> str:
    return "received" if message.received_at else "sent, not yet received"


def outlook(message: Message, item: WorkItem) -> str:
    """What happens next to one that has just been sent."""
    if item.state.section is Section.QUEUED:
        return "It goes into the agent's first prompt."
    if item.questions:
        return "Its agent has another question."
    if message.urgent:
        return "The run is interrupted, and carries on with it."
    return "Nothing lands until the agent has it."
