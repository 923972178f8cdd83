"""Pointing records at a home that is now somewhere else."""

import json
from collections.abc import Mapping
from pathlib import Path

from stores.database import Tx

_TEXT_COLUMNS = (
    "SELECT tables.name, columns.name FROM sqlite_master AS tables,"
    " pragma_table_info(tables.name) AS columns"
    " WHERE tables.type = 'table' AND tables.name != 'events' AND columns.type = 'TEXT'"
)


def relocate(tx: Tx, were: Mapping[str, str], are: Mapping[str, Path]) -> None:
    """Both give folders by name. Events stay as they are, since they say what happened."""
    moves = [(were[name], str(are[name])) for name in were.keys() & are.keys()]
    moves = [(_in_json(old), _in_json(new)) for old, new in moves if old != new]
    for table, column in tx.execute(_TEXT_COLUMNS).fetchall():
        change = f'UPDATE "{table}" SET "{column}" = replace("{column}", ?1, ?2)'
        tx.executemany(f'{change} WHERE instr("{column}", ?1)', moves)


def _in_json(folder: str) -> str:
    return json.dumps(f"{folder}/", ensure_ascii=False)[1:-1]
