"""Finding a row by any unique prefix of its id."""

from typing import Literal

from stores.database import Tx
from stores.errors import InvalidInput
from stores.text import storable


def expand_id(tx: Tx, table: Literal["events", "items"], tag: str, typed: str) -> str | None:
    """The full id, typed with or without its `tag` such as `wi_`."""
    digits = storable(typed).strip().lower().removeprefix(tag)
    if not digits:
        raise InvalidInput("An id cannot be blank.")
    prefix = tag + digits
    rows = tx.execute(
        f"SELECT id FROM {table} WHERE id >= ? AND id < ? ORDER BY id LIMIT 4",
        (prefix, prefix + "\x7f"),
    )
    matches: list[str] = [row["id"] for row in rows]
    if len(matches) > 1 and matches[0] != prefix:
        raise InvalidInput(f"'{typed}' could be {' or '.join(matches)}. Type more of it.")
    return matches[0] if matches else None
