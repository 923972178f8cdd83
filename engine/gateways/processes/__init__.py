"""Detached processes that outlive the engine and are adopted by the next one."""

from engine.gateways.processes.command import Command, Ending, Exit, Finished
from engine.gateways.processes.runner import TRIES, Processes, end_all, passing_processes

__all__ = [
    "TRIES",
    "Command",
    "Ending",
    "Exit",
    "Finished",
    "Processes",
    "end_all",
    "passing_processes",
]
