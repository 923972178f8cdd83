"""The parts of Nomad's answers that Foundry reads."""

from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import ConfigDict, Field, model_validator
from pydantic.alias_generators import to_pascal

from stores.record import Record
from stores.settings.hosts import Pool

TASK = "foundry"
"""The name of every job's one group, and of its one task."""
NODE_ID = "${node.unique.id}"


class Reply(Record):
    model_config = ConfigDict(alias_generator=to_pascal, validate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        """Go writes an empty list or map as null."""
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class TaskEvent(Reply):
    type: str
    display_message: str = ""
    exit_code: int = 0


class TaskState(Reply):
    state: str = "pending"
    events: tuple[TaskEvent, ...] = ()


class Allocation(Reply):
    """A job's place on one node."""

    id: Annotated[str, Field(alias="ID")]
    job_id: Annotated[str, Field(alias="JobID")]
    node_id: Annotated[str, Field(alias="NodeID")]
    node_name: str = ""
    client_status: str
    """pending, running, complete, failed, lost, or unknown while its node is away."""
    create_index: int = 0
    task_states: dict[str, TaskState] = Field(default_factory=dict)

    @property
    def has_ended(self) -> bool:
        return self.client_status in ("complete", "failed", "lost")

    @property
    def is_out_of_reach(self) -> bool:
        return self.client_status in ("unknown", "lost")

    @property
    def events(self) -> tuple[TaskEvent, ...]:
        return self.task_states.get(TASK, TaskState()).events

    @property
    def task_state(self) -> str:
        """pending, running or dead."""
        return self.task_states.get(TASK, TaskState()).state

    @property
    def last_message(self) -> str:
        return self.events[-1].display_message if self.events else ""

    @property
    def exit_code(self) -> int | None:
        return next((it.exit_code for it in self.events[::-1] if it.type == "Terminated"), None)

    @property
    def failure(self) -> str | None:
        """Why the task could not be started."""
        faults = ("Driver Failure", "Setup Failure", "Failed Validation")
        return next((it.display_message for it in self.events[::-1] if it.type in faults), None)


class Shortfall(Reply):
    """Why no node was chosen."""

    constraint_filtered: dict[str, int] = Field(default_factory=dict)
    dimension_exhausted: dict[str, int] = Field(default_factory=dict)

    @property
    def unmet(self) -> list[str]:
        """The pool's own constraints that some node failed."""
        return sorted(it for it in self.constraint_filtered if not it.startswith(NODE_ID))

    def reason(self, pool: Pool) -> str:
        if self.dimension_exhausted:
            return f"no worker has enough free {' or '.join(sorted(self.dimension_exhausted))}"
        if self.unmet:
            return f"no worker passes: {'; '.join(self.unmet)}"
        # Nomad does not say that it passed over the workers that are elsewhere.
        return (
            "no worker is ready"
            + f" in datacenter {' or '.join(pool.datacenters)}" * ("*" not in pool.datacenters)
            + f" in node pool {pool.node_pool}" * (pool.node_pool not in ("default", "all"))
        )


class Evaluation(Reply):
    modify_index: int = 0
    shortfalls: Annotated[dict[str, Shortfall], Field(alias="FailedTGAllocs", default_factory=dict)]


class Plan(Reply):
    shortfalls: Annotated[dict[str, Shortfall], Field(alias="FailedTGAllocs", default_factory=dict)]


class Driver(Reply):
    detected: bool = False


class Node(Reply):
    id: Annotated[str, Field(alias="ID")]
    name: str
    status: str
    """initializing, ready, disconnected or down."""
    datacenter: str = ""
    node_pool: str = "default"
    scheduling_eligibility: str = "eligible"
    drivers: dict[str, Driver] = Field(default_factory=dict)
    attributes: dict[str, str] = Field(default_factory=dict)

    def may_be_in(self, pool: Pool) -> bool:
        """Only Nomad can judge the pool's constraints."""
        return (
            pool.node_pool in (self.node_pool, "all")
            and any(fnmatchcase(self.datacenter, it) for it in pool.datacenters)
            and self.drivers.get(pool.driver, Driver()).detected
        )

    @property
    def takes_work(self) -> bool:
        return self.status == "ready" and self.scheduling_eligibility == "eligible"
