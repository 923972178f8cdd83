"""`notifications.json`: where alerts go. A URL is a password, so no message quotes this file."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, ConfigDict, Field

from stores.hosting.alerts import AlertTopic
from stores.settings.document import AnyCase, Document, Trimmed
from stores.text import digest

_SCHEME = re.compile(r"([a-z][a-z0-9]*)://(.*)", re.IGNORECASE)


def _has_scheme(url: str) -> str:
    if not _SCHEME.fullmatch(url):
        raise ValueError("should be an Apprise URL, like ntfy://HOST/TOPIC")
    return url


_Url: TypeAlias = Annotated[Trimmed, AfterValidator(_has_scheme)]


@dataclass(frozen=True)
class AlertTarget:
    label: str
    url: str | None = field(default=None, repr=False)
    command: tuple[str, ...] = field(default=(), repr=False)

    @property
    def key(self) -> str:
        """What the database knows it by. A command that is edited is still owed its alerts."""
        return digest(self.url) if self.url else "command"


class Notifications(Document):
    model_config = ConfigDict(hide_input_in_errors=True)

    version: Literal[1] = 1
    urls: Annotated[tuple[_Url, ...], Field(repr=False)] = ()
    command: Annotated[tuple[str, ...] | None, Field(repr=False)] = None
    topics: tuple[Annotated[AlertTopic, AnyCase], ...] = tuple(AlertTopic)

    @property
    def targets(self) -> list[AlertTarget]:
        found = [
            AlertTarget(f"urls[{place}] ({url.partition(':')[0].lower()})", url=url)
            for place, url in enumerate(self.urls)
            if url not in self.urls[:place]
        ]
        return [*found, AlertTarget("command", command=self.command)] if self.command else found

    def unknown_keys(self) -> list[str]:
        return [_SCHEME.sub(r"\1://…", key) for key in super().unknown_keys()]
