"""One command as a Nomad job. Whoever may read jobs can read all of it, so it holds no secret."""

from collections.abc import Sequence

from engine.gateways.nomad.records import NODE_ID, TASK
from stores.record import Json
from stores.settings.hosts import Pool

JOB_PREFIX = "foundry-"
_SECOND = 10**9
# A node that comes back after this starts its tasks again. Foundry gives a node up by itself.
_LOST_AFTER = 365 * 24 * 3600 * _SECOND


def specification(
    pool: Pool,
    job_id: str,
    argv: Sequence[str],
    node: str | None = None,
    prefer: Sequence[str] = (),
) -> Json:
    """Never moved to another node: only Foundry knows whether a command may run again."""
    # The node comes first, so that any other constraint that is said to fail has failed on it.
    rules = [_rule(NODE_ID, "=", node)] if node else []
    rules += [_rule(it.attribute, it.operator, it.value) for it in pool.constraints]
    task = {
        "Name": TASK,
        "Driver": pool.driver,
        "Config": pool.driver_config | {"command": argv[0], "args": list(argv[1:])},
        "Resources": {"CPU": pool.resources.cpu, "MemoryMB": pool.resources.memory_mb},
        "KillSignal": "SIGTERM",
        "KillTimeout": 20 * _SECOND,
    }
    group = {
        "Name": TASK,
        # The worker claims its key on disk, so a restart only reports what became of the command.
        "RestartPolicy": {"Attempts": 2, "Delay": _SECOND, "Mode": "fail"},
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
        "Disconnect": {"Replace": False, "LostAfter": _LOST_AFTER, "Reconcile": "keep_original"},
        "Tasks": [task],
    }
    return {
        "ID": job_id,
        "Type": "batch",
        "Namespace": pool.namespace,
        "NodePool": pool.node_pool,
        "Datacenters": list(pool.datacenters),
        "Constraints": rules,
        "Affinities": [_rule(NODE_ID, "=", each) | {"Weight": 100} for each in prefer],
        "TaskGroups": [group],
    }


def _rule(attribute: str, operator: str, value: str) -> Json:
    return {"LTarget": attribute, "Operand": operator, "RTarget": value}
