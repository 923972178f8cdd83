from engine.core import Mutator, Observer, Outcome, StepContext
from engine.formations.formation import Formation
from stores.events import Payload


class GreetingRequested(Payload):
    EVENT = "greeting_requested"
    REPEATS_PROJECT = False

    name: str = "world"


class GreetingComposed(Payload):
    EVENT = "greeting_composed"
    REPEATS_PROJECT = False

    greeting: str


class GreetingDelivered(GreetingComposed):
    EVENT = "greeting_delivered"


class ComposeGreeting(Observer[GreetingRequested]):
    name = "Compose Greeting"

    async def run(self, payload: GreetingRequested, step: StepContext) -> Outcome:
        composed = GreetingComposed(greeting=f"Hello, {payload.name}!")
        return Outcome(f"composed greeting for {payload.name}", [composed])


class DeliverGreeting(Mutator[GreetingComposed]):
    name = "Deliver Greeting"

    async def run(self, payload: GreetingComposed, step: StepContext) -> Outcome:
        delivered = GreetingDelivered(greeting=payload.greeting)
        return Outcome(f"delivered greeting: {payload.greeting}", [delivered])

    def simulate(self, payload: GreetingComposed, step: StepContext) -> Outcome:
        delivered = GreetingDelivered(greeting=payload.greeting)
        return Outcome(f"would deliver greeting: {payload.greeting}", [delivered])


GREETING = Formation([ComposeGreeting(), DeliverGreeting()], span_openers=[GreetingRequested])
