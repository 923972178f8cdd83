"""Foundry's own themes, and remembering which one the owner chose."""

import os
from collections.abc import Collection
from contextlib import suppress

from textual.app import App
from textual.theme import Theme

from stores.disk.files import last_text, write_atomically
from stores.home import Home

DARK = Theme(
    name="foundry-dark",
    primary="#5fafd7",
    secondary="#8a93a6",
    accent="#ff9e4a",
    success="#7fc97a",
    warning="#e5c35c",
    error="#f2686f",
    foreground="#d8dce4",
    background="#14171c",
    surface="#1c2027",
    panel="#272c36",
    variables={"border-blurred": "#414857", "text-muted": "#8f98aa"},
)
LIGHT = Theme(
    name="foundry-light",
    primary="#1f6fb2",
    secondary="#5b6475",
    accent="#d9600b",
    success="#2b9140",
    warning="#b58300",
    error="#d02f3a",
    foreground="#23272f",
    background="#fbfaf7",
    surface="#f3f1ec",
    panel="#e5e2da",
    dark=False,
    variables={"border-blurred": "#b9b6ad", "text-muted": "#666d7a"},
)
_CHOICE_FILE = "theme"


def chosen(home: Home, available: Collection[str]) -> str:
    """Failing a choice, light where the terminal says that its background is."""
    name = last_text(home.root / _CHOICE_FILE, 100).strip()
    light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return name if name in available else LIGHT.name if light else DARK.name


def uses_ansi() -> bool | None:
    return True if os.environ.get("NO_COLOR") else None


def apply(app: App[None], home: Home) -> None:
    for theme in (DARK, LIGHT):
        app.register_theme(theme)
    app.theme = chosen(home, app.available_themes)


def remember(home: Home, name: str) -> None:
    with suppress(OSError):
        write_atomically(home.root / _CHOICE_FILE, f"{name}\n".encode())
