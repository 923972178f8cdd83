"""Handing one alert to one target."""

from engine.gateways.alerts.sending import send

__all__ = ["send"]
