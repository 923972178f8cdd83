from stores.events import Payload
from stores.missions.steering import Wake


class InitiativeSurveyed(Payload):
    EVENT = "initiative_surveyed"

    initiative: str
    wake: Wake
    commits: dict[str, str]
    """Each project's trunk."""
    integration_skipped: str | None = None


class InitiativeCompletionConfirmed(Payload):
    EVENT = "initiative_completion_confirmed"

    initiative: str
    reason: str


class InitiativeIntentClosed(Payload):
    EVENT = "initiative_intent_closed"

    initiative: str
    intent_ref: str
    state: str
