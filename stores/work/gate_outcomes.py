"""How a gate came out on a tree, so that it need not be run there again."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from stores import times
from stores.database import Tx
from stores.work.runs import GateResult

# A tree does not decide everything: the date, a dependency's release or the host can turn a gate.
PASS_LASTS = timedelta(days=1)
FAILURE_LASTS = timedelta(hours=1)


@dataclass(frozen=True)
class CheckedTree:
    repository: Path
    """The git folder that its worktrees share."""
    tree: str
    setup_command: str
    """With the settings of the sandbox, if it has one."""

    @property
    def key(self) -> tuple[bytes, str, str]:
        return bytes(self.repository), self.tree, self.setup_command


def remember(tx: Tx, checked: CheckedTree, result: GateResult) -> None:
    now = times.now()
    expires = now + (PASS_LASTS if result.passed else FAILURE_LASTS)
    kept = result.but(output="") if result.passed else result
    tx.execute("DELETE FROM gate_outcomes WHERE expires_at <= ?", (now.timestamp(),))
    tx.execute(
        "INSERT OR REPLACE INTO gate_outcomes VALUES (?, ?, ?, ?, ?, ?)",
        (*checked.key, result.command, expires.timestamp(), kept.to_text()),
    )


def find(tx: Tx, checked: CheckedTree, command: str) -> GateResult | None:
    row = tx.execute(
        "SELECT body FROM gate_outcomes WHERE repository = ? AND tree = ? AND setup_command = ?"
        " AND command = ? AND expires_at > ?",
        (*checked.key, command, times.now().timestamp()),
    ).fetchone()
    return None if row is None else GateResult.model_validate_json(row[0])
