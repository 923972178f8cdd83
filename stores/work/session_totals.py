"""Sessions added up, where they differ only in their figures."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from stores import times
from stores.database import Tx
from stores.work.sessions import AgentSession, Basis, Usage

TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


class Totals(NamedTuple):
    project: str
    stage: str
    provider: str
    basis: Basis | None
    """None until they are priced."""
    unpriced_models: Sequence[str]
    limitations: Sequence[str]
    usage_fault: str | None
    runs: int
    usd: float
    estimated_usd: float
    seconds: float
    tokens: tuple[int, ...]
    """In the order of TOKENS."""


def of(session: AgentSession) -> Totals:
    cost, usage = session.cost, session.usage or Usage()
    return Totals(
        session.project,
        session.stage,
        session.provider,
        basis=cost.basis if cost else None,
        unpriced_models=cost.unpriced_models if cost else (),
        limitations=cost.limitations if cost else (),
        usage_fault=cost.usage_fault if cost else None,
        runs=1,
        usd=(cost.usd if cost else None) or 0,
        estimated_usd=(cost.estimated_usd if cost else None) or 0,
        seconds=((session.ended_at or times.now()) - session.started_at).total_seconds(),
        tokens=tuple(getattr(usage, name) or 0 for name in TOKENS),
    )


def started_between(tx: Tx, start: datetime, end: datetime) -> list[Totals]:
    rows = tx.execute(
        "SELECT kind, count(*), total(usd), total(estimated_usd),"
        f" total(coalesce(seconds, ? - started_at)), {', '.join(f'total({it})' for it in TOKENS)}"
        " FROM agent_sessions WHERE started_at >= ? AND started_at < ? GROUP BY kind",
        (times.now().timestamp(), start.timestamp(), end.timestamp()),
    )
    return [_from_row(*row) for row in rows]


def count_between(tx: Tx, start: datetime, end: datetime) -> int:
    query = "SELECT count(*) FROM agent_sessions WHERE started_at >= ? AND started_at < ?"
    return int(tx.execute(query, (start.timestamp(), end.timestamp())).fetchone()[0])


def _from_row(
    kind: str, runs: int, usd: float, estimated_usd: float, seconds: float, *tokens: float
) -> Totals:
    project, stage, provider, basis, unpriced_models, limitations, usage_fault = json.loads(kind)
    return Totals(
        project,
        stage,
        provider,
        basis and Basis(basis),
        unpriced_models or (),
        limitations or (),
        usage_fault,
        runs,
        usd,
        estimated_usd,
        seconds,
        tuple(map(int, tokens)),
    )
