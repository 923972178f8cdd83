from engine.formations.buckets.draining import TakeNextUnit
from engine.formations.buckets.following import UpdateUnit
from engine.formations.buckets.payloads import BucketRunStarted
from engine.formations.formation import Formation

BUCKETS = Formation(blocks=[TakeNextUnit(), UpdateUnit()], span_openers=[BucketRunStarted])
