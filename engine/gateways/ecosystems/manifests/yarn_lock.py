"""Reading `yarn.lock`, classic or current.

The current one is YAML and the classic one only looks it, but both are written one entry to an
unindented line, so the same few patterns read them, and fast.
"""

import re
from dataclasses import dataclass

_FIELD = re.compile(r'  "?(version|resolution)"?:? +"?([^"]*)"?')


@dataclass(frozen=True)
class YarnEntry:
    version: str
    resolution: str
    """Such as `left-pad@npm:1.3.0` or `web@workspace:apps/web`. The classic format has none."""


def is_classic(text: str) -> bool:
    return not re.search(r"^__metadata:", text, re.MULTILINE)


def format_of(text: str) -> int:
    found = re.search(r"^__metadata:\s+version: (\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 1


def load(text: str) -> dict[str, YarnEntry]:
    """By each descriptor that it answers, such as `left-pad@^1`. Raises ValueError."""
    entries: list[tuple[str, dict[str, str]]] = []
    for number, line in enumerate(map(str.rstrip, text.splitlines()), start=1):
        if not line or line.lstrip().startswith("#"):
            continue
        if entries and line.startswith((" ", ":")):
            # YAML writes a very long key as `? key`, and its first field after a colon.
            if found := _FIELD.fullmatch(" " + line[1:]):
                entries[-1][1][found[1]] = found[2]
        elif line.endswith(":") or line.startswith("? "):
            entries.append((line.removeprefix("? ").removesuffix(":"), {}))
        else:
            raise ValueError(f"line {number} is not the start of an entry")
    return {
        descriptor.strip(' "'): YarnEntry(fields["version"], fields.get("resolution", ""))
        for heading, fields in entries
        if heading != "__metadata"
        for descriptor in heading.split(",")
    }
