"""Reading a home that the Rust Foundry kept into this one."""

from engine.control.importing.old_home import OldHome
from engine.control.importing.report import ImportCounts, ImportReport

__all__ = ["ImportCounts", "ImportReport", "OldHome"]
