from engine.formations.dependencies.classifying import (
    CheckDependencyMoves,
    ClassifyDependencyUpdates,
)
from engine.formations.dependencies.lane import DispatchMajorUpgrades, PlanMajorUpgrades
from engine.formations.dependencies.payloads import DependencyReviewRequested
from engine.formations.formation import Formation

DEPENDENCIES = Formation(
    blocks=[
        ClassifyDependencyUpdates(),
        CheckDependencyMoves(),
        PlanMajorUpgrades(),
        DispatchMajorUpgrades(),
    ],
    span_openers=[DependencyReviewRequested],
)
