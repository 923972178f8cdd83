from engine.formations.changes.concluding import CommitAndPush, ConcludeChange
from engine.formations.changes.retrying import RetryExecution, RouteGateResult
from engine.formations.changes.summarising import SummarizeResult
from engine.formations.formation import Formation

CHANGES = Formation(
    [RouteGateResult(), RetryExecution(), CommitAndPush(), ConcludeChange(), SummarizeResult()]
)
