"""Saving a record whose fields are the columns of its table."""

from datetime import datetime
from typing import Literal

from stores.database import Tx
from stores.record import Record


def save_row(tx: Tx, table: Literal["chains", "steps"], record: Record) -> None:
    columns = record.__dict__
    values = [v.timestamp() if isinstance(v, datetime) else v for v in columns.values()]
    tx.execute(
        f"INSERT OR REPLACE INTO {table} ({', '.join(columns)})"
        f" VALUES ({', '.join('?' * len(columns))})",
        values,
    )
