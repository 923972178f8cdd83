"""Where everything lives."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

MOVABLE = {
    "registry.json": "FOUNDRY_REGISTRY_PATH",
    "agents.json": "FOUNDRY_AGENT_CONFIG_PATH",
    "pacing.json": "FOUNDRY_PACING_PATH",
    "sentinels.json": "FOUNDRY_SENTINELS_PATH",
    "token-rates.json": "FOUNDRY_TOKEN_RATES_PATH",
    "foundryd.lock": "FOUNDRYD_LOCK_PATH",
    "events": "FOUNDRY_EVENTS_DIR",
    "worktrees": "FOUNDRY_WORKTREES_DIR",
    "reconcile": "FOUNDRY_RECONCILE_DIR",
    "audits": "FOUNDRY_AUDITS_DIR",
    "digests": "FOUNDRY_DIGESTS_DIR",
    "ops-digests": "FOUNDRY_OPS_DIGESTS_DIR",
    "ops-intake": "FOUNDRY_OPS_EVENTS_DIR",
    "triage": "FOUNDRY_TRIAGE_DIR",
    "supply-chain": "FOUNDRY_SUPPLY_CHAIN_DIR",
}


@dataclass(frozen=True)
class Home:
    """The paths that every step uses are cached, since building one costs more than a `stat`."""

    root: Path
    moved: Mapping[str, Path] = field(default_factory=dict)

    @classmethod
    def from_environment(cls) -> "Home":
        def absolute(text: str) -> Path:
            return Path(text).expanduser().resolve()

        moved = {
            name: absolute(os.environ[variable])
            for name, variable in MOVABLE.items()
            if os.environ.get(variable)
        }
        return cls(absolute(os.environ.get("FOUNDRY_HOME") or "~/.foundry"), moved)

    def environment(self) -> dict[str, str]:
        """The variables that lead another process to this very home, from any directory."""
        places = {variable: str(self.moved.get(name, "")) for name, variable in MOVABLE.items()}
        return {"FOUNDRY_HOME": str(self.root), **places}

    def create(self) -> None:
        """A folder that was there before is made private too, unless it is shared, like /tmp."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = self.root.stat()
        is_ours = found.st_uid == os.getuid() and not found.st_mode & stat.S_ISVTX
        if is_ours and found.st_mode & 0o077:
            self.root.chmod(0o700)

    def _place(self, name: str) -> Path:
        return self.moved.get(name, self.root / name)

    @property
    def registry(self) -> Path:
        return self._place("registry.json")

    @property
    def agents(self) -> Path:
        return self._place("agents.json")

    @property
    def pacing(self) -> Path:
        return self._place("pacing.json")

    @property
    def sentinels(self) -> Path:
        return self._place("sentinels.json")

    @property
    def rates(self) -> Path:
        return self._place("token-rates.json")

    @property
    def notifications(self) -> Path:
        return self.root / "notifications.json"

    @property
    def hosts(self) -> Path:
        return self.root / "hosts.json"

    @property
    def engine_lock(self) -> Path:
        return self._place("foundryd.lock")

    @property
    def events(self) -> Path:
        return self._place("events")

    @property
    def worktrees(self) -> Path:
        return self._place("worktrees")

    @property
    def reconcile(self) -> Path:
        return self._place("reconcile")

    @property
    def audits(self) -> Path:
        return self._place("audits")

    @property
    def digests(self) -> Path:
        return self._place("digests")

    @property
    def ops_digests(self) -> Path:
        return self._place("ops-digests")

    @property
    def ops_intake(self) -> Path:
        return self.moved.get("ops-intake") or Path.home() / "Work/Operations/Events/intake"

    @property
    def ops_watermark(self) -> Path:
        return self.root / "ops-digest.watermark"

    @property
    def triage(self) -> Path:
        return self._place("triage")

    @property
    def supply_chain(self) -> Path:
        return self._place("supply-chain")

    @property
    def workflows(self) -> Path:
        return self.root / "workflows"

    @cached_property
    def database(self) -> Path:
        return self.root / "foundry.db"

    @cached_property
    def loss_note(self) -> Path:
        return self.root / "foundry.db.lost"

    @property
    def copies(self) -> Path:
        return self.root / "copies"

    @cached_property
    def redo_log(self) -> Path:
        return self.root / "redo"

    @property
    def set_aside(self) -> Path:
        return self.root / "set-aside"

    @cached_property
    def doorbell(self) -> Path:
        return self.root / "doorbell"

    @property
    def wake_pipe(self) -> Path:
        return self.locks / "engine.pipe"

    @property
    def socket(self) -> Path:
        return self.root / "foundry.sock"

    @property
    def lasting_lock(self) -> Path:
        return self.root / "lasting.lock"

    @property
    def engine_info(self) -> Path:
        return self.root / "engine.json"

    @property
    def engine_log(self) -> Path:
        return self.root / "engine.log"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    @property
    def last_good(self) -> Path:
        return self.root / "last-good"

    @cached_property
    def steps(self) -> Path:
        return self.root / "steps"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def spent_jobs(self) -> Path:
        return self.root / "pools/spent-jobs"

    @property
    def warm_nodes(self) -> Path:
        return self.root / "pools/warm-nodes"

    @property
    def outbox(self) -> Path:
        return self.root / "outbox"

    @property
    def agent_sessions(self) -> Path:
        return self.root / "agent-sessions"

    @property
    def agent_cache(self) -> Path:
        return self.root / "agent-cache"

    @property
    def gate_cache(self) -> Path:
        return self.root / "gate-cache"

    @property
    def release_cache(self) -> Path:
        return self.root / "release-cache"

    @property
    def initiatives(self) -> Path:
        return self.root / "initiatives"

    @property
    def preserved(self) -> Path:
        """Bundles of work, which only an import brings."""
        return self.root / "preserved"

    @property
    def evidence(self) -> Path:
        return self.root / "evidence"

    @property
    def gate_logs(self) -> Path:
        return self.evidence / "gate-logs"

    @property
    def tool_logs(self) -> Path:
        return self.root / "tool-logs"
