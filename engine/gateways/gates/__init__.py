"""Running one gate command, and keeping what it printed."""

from engine.gateways.gates.logs import keep_logs
from engine.gateways.gates.output import bounded_view
from engine.gateways.gates.shell import Shell, scaled

__all__ = ["Shell", "bounded_view", "keep_logs", "scaled"]
