"""How the command line and the screen both speak of pools."""

from engine.control.host.pools import Load, PoolView, Worker
from stores.text import counted

NO_POOLS = "Everything runs on this host. To add others, describe a Nomad pool in hosts.json."
MARKS = {"ready": "✓", "no_room": "!", "unavailable": "✗"}


def load(of: Load) -> str:
    return f"{of.running}/{of.capacity} running" + f", {of.waiting} waiting" * bool(of.waiting)


def trouble(pool: PoolView) -> str | None:
    return pool.reason and f"{pool.state.replace('_', ' ')}: {pool.reason}"


def jobs(worker: Worker) -> str:
    return counted(worker.jobs, "job") if worker.jobs else "idle" * (worker.status == "ready")
