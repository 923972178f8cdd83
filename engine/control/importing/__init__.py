"""Reading a home that the Rust Foundry kept into this one."""

from engine.control.importing.old_home import OldHome
from engine.control.importing.report import Report, Tally

__all__ = ["OldHome", "Report", "Tally"]
