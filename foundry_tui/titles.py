"""Naming work by its title in a message, where the engine has named it by its id."""

import re
from contextlib import suppress

from engine.control import Store
from engine.control.work import queue
from stores.errors import FoundryError
from stores.text import one_line

# A quoted command needs its id, and so does a path.
_QUOTED_OR_ID = re.compile(r"`[^`]*`|(?<![\w/])(wi_[0-9a-f]{8,24})\b(?!/)")
_LONGEST = 44


def title_of(objective: str) -> str:
    first_line = objective.strip().partition("\n")[0]
    return f"“{one_line(first_line, _LONGEST)}”"


def ids_in(text: str) -> list[str]:
    return [*filter(None, _QUOTED_OR_ID.findall(text))]


async def with_titles(store: Store, text: str) -> str:
    """A second item of the same title keeps its id, which is all that tells the two apart."""
    titles: dict[str, str] = {}
    with suppress(FoundryError):  # The message may be that the database cannot be read.
        for id_, objective in (await queue.objectives(store, ids_in(text))).items():
            if title_of(objective) not in titles.values():
                titles[id_] = title_of(objective)
    return _QUOTED_OR_ID.sub(lambda found: titles.get(found[1], found[0]), text)
