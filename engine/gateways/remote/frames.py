"""What passes between the engine and a worker: a line of JSON, and then `size` bytes.

| From   | Kind     | Says |
|--------|----------|------|
| worker | bare     | It lacks this program, which follows a `!`, with no frame around it. |
| worker | unfit    | Why it cannot run the program. |
| worker | ready    | The program is running. |
| engine | open     | Which run this is about, and how much of it the engine has seen. |
| worker | hello    | Whether it has the order, and the git objects that need not be sent. |
| either | part     | The next bytes of the file `name`. |
| engine | order    | The parts so far are whole, and the command may start. |
| worker | begun    | The order is on its disk. |
| worker | turn     | Whether the command is waiting for another exclusive one. |
| engine | message  | A file for the command's inbox. |
| engine | stop     | End the command. |
| worker | output   | The next bytes of stream `number`. |
| worker | file     | All that is now in the `number`th of the files that come back. |
| worker | save     | The checkout is now `tree`, whose new objects were the last parts. |
| worker | exit     | The exit record. It comes last. |
| engine | done     | All of it is on the engine's disk, so the worker may forget it. |
| worker | bye      | It will. |

Blank lines between frames mean nothing.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PIECE = 1 << 18
LARGEST = 1 << 26


@dataclass(frozen=True)
class Frame:
    kind: str
    fields: dict[str, Any]
    body: bytes

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]


def encode(kind: str, body: bytes = b"", **fields: object) -> bytes:
    return json.dumps({"kind": kind, "size": len(body), **fields}).encode() + b"\n" + body


def parts_of(path: Path, name: str) -> Iterator[bytes]:
    """An empty file is one empty part."""
    with path.open("rb") as file:
        yield encode("part", file.read(PIECE), name=name)
        while piece := file.read(PIECE):
            yield encode("part", piece, name=name)


class Decoder:
    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, received: bytes) -> None:
        self._held += received
        if len(self._held) > LARGEST:
            raise ValueError("a frame is too large")

    def take(self) -> Frame | None:
        """The next frame, once all of it is here."""
        while self._held.startswith(b"\n"):
            del self._held[0]
        if not (start := self._held.find(b"\n") + 1):
            return None
        fields = json.loads(self._held[:start])
        if len(self._held) < (end := start + fields["size"]):
            return None
        frame = Frame(fields["kind"], fields, bytes(self._held[start:end]))
        del self._held[:end]
        return frame
