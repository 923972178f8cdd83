"""`pacing.json`: how much runs at once, and how much it may cost."""

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from stores.record import Json
from stores.settings.document import NAMES_MONEY, Document, Dollars, Positive, require_no_stray_cap

_NAMES_A_LIMIT = rf"{NAMES_MONEY}|max|limit|daily|per.?day|running|concurren|parallel"


class Pacing(Document):
    max_running: Positive = 2
    max_gates: Positive | None = None
    """How many gates run at once on this host. Unset, as many as `max_running`."""
    max_usd_per_day: Dollars | None = 50
    max_usd_per_item: Dollars | None = None

    @property
    def gate_limit(self) -> int:
        return self.max_gates or self.max_running

    @model_validator(mode="after")
    def _no_stray_cap(self) -> "Pacing":
        meant = "max_usd_per_day, max_usd_per_item or max_running"
        require_no_stray_cap(self, meant, _NAMES_A_LIMIT)
        return self

    @model_serializer(mode="wrap")
    def _keep_no_cap(self, usual: SerializerFunctionWrapHandler) -> Json:
        """Leaving the null out would bring the default back."""
        written: Json = usual(self)
        return written | {"max_usd_per_day": self.max_usd_per_day}
