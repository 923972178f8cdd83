"""The message of the commit that lands."""

import re

from stores import keys
from stores.text import shorten, storable

TRAILER = "Foundry-Work-Item"
PROPOSAL = "commit-message"
"""The file, in the scratch folder, where an agent may word the message itself."""

_LONGEST_SUBJECT = 72
_LONGEST_BODY = 4000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_OUR_TRAILER = re.compile(rf"^{TRAILER}:.*$\n?", re.MULTILINE | re.IGNORECASE)


def without_trailer(message: str) -> str:
    return _OUR_TRAILER.sub("", message)


def commit_message(text: str, item_id: str) -> str:
    text = keys.masked(_CONTROL.sub("", storable(text)))
    plain = without_trailer(text).strip() or "Change by Foundry"
    first, _, rest = plain.partition("\n")
    subject = shorten(first.strip(), _LONGEST_SUBJECT)
    body = shorten(rest.strip() if subject == first.strip() else plain, _LONGEST_BODY)
    return "\n\n".join(filter(None, [subject, body, f"{TRAILER}: {item_id}"])) + "\n"
