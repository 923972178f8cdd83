"""Events in words."""

import json

from textual.content import Content
from textual.highlight import highlight

from foundry_tui.reading.passages import Paragraph, quote
from foundry_tui.styles import BOLD, MUTED, flat, short_ids, styled
from foundry_tui.text import clean
from stores.events import Event

_MAIN_KEYS = ("block", "stage", "state", "verdict", "summary", "reason", "prompt")
_LARGEST_COLOURED = 4000


def clock(event: Event) -> str:
    return f"{event.occurred_at.astimezone():%H:%M:%S}"


def event_line(event: Event) -> Content:
    said = dict.fromkeys(str(event.payload[key]) for key in _MAIN_KEYS if event.payload.get(key))
    return styled((flat(event.event_type), BOLD), (f"  {short_ids(flat(': '.join(said)))}", MUTED))


def payload(event: Event) -> Paragraph:
    text = payload_text(event)
    if len(text) > _LARGEST_COLOURED:
        return quote(text)
    return Paragraph(highlight(clean(text), language="json"))


def payload_text(event: Event) -> str:
    return json.dumps(event.payload, indent=2, ensure_ascii=False)
