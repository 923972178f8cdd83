from engine.formations.formation import Formation
from engine.formations.initiatives.closure import CloseInitiative
from engine.formations.initiatives.steering import SteerInitiative
from engine.formations.initiatives.survey import SurveyInitiative
from engine.formations.initiatives.wakes import InitiativeAdvanceRequested

INITIATIVES = Formation(
    blocks=[SurveyInitiative(), SteerInitiative(), CloseInitiative()],
    span_openers=[InitiativeAdvanceRequested],
)
