"""How pieces of work have ended, added up inside SQLite so that no record is loaded."""

import json
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from stores.database import Tx
from stores.work.change_policy import Cause
from stores.work.items import NOT_ROUTINE


class Grouping(StrEnum):
    PROJECT = "project"
    PROVIDER = "provider"
    KIND = "kind"


class Ending(StrEnum):
    FIRST_TIME = "first_time"
    AFTER_REPAIR = "after_repair"
    LANDED_WITH_OWNER = "landed_with_owner"
    WAITING = "waiting"
    RESUMED = "resumed"
    """The owner has sent it on, and it is under way again."""
    CLOSED = "closed"
    """The owner gave it up."""
    NOTHING_TO_LAND = "nothing_to_land"


@dataclass(frozen=True)
class Totals:
    """Of the pieces that share a key and an ending."""

    key: str
    ending: Ending
    pieces: int
    reverted: int
    usd: float
    unmeasured_runs: int
    seconds_to_land: list[float]
    repairs: Counter[str]
    """By cause."""
    stops: Counter[str]
    """Why items ended without landing."""


@dataclass(frozen=True)
class Flakes:
    project: str
    gate: str
    count: int


# A piece is filed under its first item, and under the provider that first worked on it.
_KEYS = {
    Grouping.PROJECT: "min(project)",
    Grouping.KIND: "max(CASE WHEN id = piece THEN json_extract(body, '$.kind') END)",
    Grouping.PROVIDER: """(
        SELECT json_extract(session.body, '$.provider')
        FROM items AS member JOIN agent_sessions AS session ON session.item_id = member.id
        WHERE member.piece = work.piece
        ORDER BY
            json_extract(session.body, '$.stage') != 'execution',
            json_extract(session.body, '$.status') IS 'unavailable',
            session.started_at
        LIMIT 1
    )""",
}

_QUERY = """
WITH reverts AS (
    SELECT piece, min(julianday(json_extract(body, '$.submitted_at'))) AS asked_at,
        max(state = 'landed') AS done
    FROM items
    WHERE piece IN (SELECT piece FROM items WHERE NOT leads)
        AND json_extract(body, '$.reverts') IS NOT NULL
    GROUP BY piece
),
-- A revert, and whatever it took to land it, says nothing of how the work itself got there.
work AS (
    SELECT items.*, reverts.done AS reverted,
        state = 'landed' AND json_extract(body, '$.disposition.landed_commit') IS NOT NULL
            AND json_extract(body, '$.disposition.superseded') IS NULL AS landed,
        section IN ('running', 'queued') AS live
    FROM items LEFT JOIN reverts USING (piece)
    WHERE piece IN (
            SELECT piece FROM items
            WHERE section IN ('open', 'settled') AND placed_at >= ? AND {not_routine}
        )
        AND (asked_at IS NULL OR julianday(json_extract(body, '$.submitted_at')) < asked_at)
),
pieces AS (
    SELECT {key} AS key, max(landed) AS landed, max(live) AS live, max(reverted) AS reverted,
        max(section = 'open') AS open,
        -- A follow-up that Foundry queued by itself has no operator's action.
        max(CASE
            WHEN id != piece THEN json_extract(body, '$.operator_action') IS NOT NULL
            WHEN state = 'cancelled' THEN json_extract(body, '$.operator_action.command') = 'close'
            -- One that waits on its pull request is resumed or landed as itself.
            ELSE json_extract(body, '$.operator_action.command') IN ('resume', 'land')
        END OR id IN (SELECT item_id FROM messages)) AS owner_acted,
        -- Trunk came to hold its work some other way. In a campaign that is the next cycle.
        max(state = 'landed' AND json_extract(body, '$.disposition.superseded')
            AND json_extract(body, '$.campaign') IS NULL) AS superseded,
        max(CASE WHEN json_extract(body, '$.campaign') IS NOT NULL THEN (
            SELECT json_extract(runs.body, '$.continues') FROM runs WHERE item_id = work.id
        ) END) AS earlier_cycle,
        max(CASE WHEN landed THEN placed_at END)
            - (min(julianday(json_extract(body, '$.started_at'))) - 2440587.5) * 86400 AS seconds,
        total((SELECT total(usd) FROM agent_sessions WHERE item_id = work.id)) AS usd,
        total((
            SELECT count(*) FROM agent_sessions WHERE item_id = work.id AND usd IS NULL AND NOT live
        )) AS unmeasured,
        group_concat((
            SELECT CASE WHEN json_extract(runs.body, '$.retries') THEN json_array(
                json_extract(runs.body, '$.retries'),
                (SELECT json_group_array(json_extract(value, '$.cause'))
                    FROM json_each(runs.body, '$.repairs'))
            ) END
            FROM runs WHERE item_id = work.id
        )) AS repairs,
        group_concat(CASE WHEN NOT landed AND NOT live
            AND json_extract(body, '$.candidate_of') IS NULL THEN coalesce(
            (
                SELECT 'hook' FROM runs
                WHERE item_id = work.id AND json_extract(runs.body, '$.commit_refusal') IS NOT NULL
                    AND json_extract(work.body, '$.disposition.land_blocked') = 'git_failed'
            ),
            json_extract(body, '$.disposition.land_blocked'),
            CASE json_extract(body, '$.disposition.verdict')
                WHEN 'blocked_on_decision' THEN 'question' WHEN 'runner_error' THEN 'failed'
            END,
            (
                SELECT 'gates' FROM runs, json_each(runs.body, '$.gates')
                WHERE item_id = work.id
                    AND json_extract(value, '$.required') AND NOT json_extract(value, '$.passed')
            ),
            CASE WHEN json_extract(body, '$.disposition.verdict') IN ('defect', 'remainder')
                THEN 'review' END,
            CASE coalesce(
                CASE WHEN json_extract(body, '$.operator_action.command') = 'close'
                    THEN json_extract(body, '$.operator_action.previous_state') END,
                state
            ) WHEN 'needs_decision' THEN 'question' WHEN 'failed' THEN 'failed'
                WHEN 'cancelled' THEN 'stopped' END
        ) END) AS stops
    FROM work GROUP BY piece
    HAVING max(CASE
        WHEN NOT live AND json_extract(body, '$.candidate_of') IS NULL THEN placed_at
    END) >= ?
),
ended AS (
    SELECT *, CASE
        WHEN landed AND owner_acted THEN 'landed_with_owner'
        WHEN live THEN CASE WHEN owner_acted THEN 'resumed' END
        WHEN open THEN 'waiting'
        WHEN landed AND repairs IS NULL AND earlier_cycle IS NULL THEN 'first_time'
        WHEN landed THEN 'after_repair'
        WHEN superseded THEN 'landed_with_owner'
        WHEN owner_acted THEN 'closed'
        ELSE 'nothing_to_land'
    END AS ending
    FROM pieces
)
SELECT coalesce(key, 'none'), ending, count(*), count(*) FILTER (WHERE reverted), total(usd),
    total(unmeasured), json_group_array(round(seconds, 1)) FILTER (WHERE seconds IS NOT NULL),
    group_concat(repairs), group_concat(stops)
FROM ended GROUP BY 1, 2
"""


def totals(tx: Tx, since: datetime, by: Grouping) -> list[Totals]:
    """Of the pieces that last ended since then."""
    query = _QUERY.format(key=_KEYS[by], not_routine=NOT_ROUTINE)
    rows = tx.execute(query, (since.timestamp(),) * 2)
    return [
        Totals(
            key=key,
            ending=Ending(ending),
            pieces=pieces,
            reverted=reverted,
            usd=usd,
            unmeasured_runs=int(unmeasured),
            seconds_to_land=json.loads(seconds),
            repairs=_causes(repairs or ""),
            stops=Counter(stops.split(",") if stops else ()),
        )
        for key, ending, pieces, reverted, usd, unmeasured, seconds, repairs, stops in rows
        if ending  # In the query, this filter would have SQLite work out every ending twice.
    ]


def _causes(runs: str) -> Counter[str]:
    """From `[retries, causes]` pairs. The first release counted retries, and listed no cause."""
    causes: list[str] = []
    for retries, listed in json.loads(f"[{runs}]"):
        causes += [*listed, *["gates"] * (retries - len(listed))]
    return Counter(cause for cause in causes if cause != Cause.OWNER)


def flakes(tx: Tx, since: datetime) -> list[Flakes]:
    """The flakiest first."""
    rows = tx.execute(
        "SELECT project, json_extract(body, '$.payload.gate') AS gate, count(*) FROM events"
        " WHERE event_type = 'gate_flaked' AND gate IS NOT NULL"
        " AND julianday(json_extract(body, '$.occurred_at')) >= julianday(?, 'unixepoch')"
        " GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
        (since.timestamp(),),
    )
    return [Flakes(project, str(gate), count) for project, gate, count in rows]
