"""`pacing.json`: how much runs at once."""

from stores.settings.document import Document, Positive


class Pacing(Document):
    max_running: Positive = 2
