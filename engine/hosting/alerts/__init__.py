"""Alerts that leave the machine: noticing what deserves one, and delivering it once."""
