"""The least that a Textual program can be."""

from textual.app import App
from textual.widgets import Static


class Bare(App):
    def compose(self):
        yield Static("First frame")


Bare().run()
