"""A look at campaigns and initiatives that needs none of their records."""

from stores.database import Tx


def may_be_needed(tx: Tx) -> bool:
    """Only an escalated campaign or an unfinished initiative can be waiting for its owner."""
    query = (
        "SELECT EXISTS (SELECT 1 FROM campaigns WHERE status = 'escalated')"
        " OR EXISTS (SELECT 1 FROM initiatives WHERE status NOT IN ('completed', 'cancelled'))"
    )
    return bool(tx.execute(query).fetchone()[0])
