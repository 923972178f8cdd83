"""Detached processes that outlive the engine and are adopted by the next one."""

from engine.gateways.processes.command import (
    LOG,
    REPORT,
    TRANSCRIPT,
    Command,
    Exit,
    ExitReason,
    Finished,
)
from engine.gateways.processes.runner import (
    TRIES,
    Processes,
    Running,
    end_all,
    end_process,
    passing_processes,
    unfinished_in,
)

__all__ = [
    "LOG",
    "REPORT",
    "TRANSCRIPT",
    "TRIES",
    "Command",
    "Exit",
    "ExitReason",
    "Finished",
    "Processes",
    "Running",
    "end_all",
    "end_process",
    "passing_processes",
    "unfinished_in",
]
