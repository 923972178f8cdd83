"""Asking each ecosystem's audit tool which locked versions have advisories."""
