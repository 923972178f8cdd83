"""Confinement in a container of the owner's image, through podman or docker."""

import csv
import io
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.gateways.confinement.layout import Confined, Layout, Unconfinable
from engine.gateways.environment import child_environment

_ISOLATION = ("--cap-drop=ALL", "--security-opt=no-new-privileges", "--security-opt=label=disable")
_ADDED_AT_THE_START = ("TMPDIR", "FOUNDRY_PORT_BASE", "TRACEPARENT")


@dataclass(frozen=True)
class Container:
    image: str

    system = None
    can_mount = True

    @property
    def name(self) -> str:
        return f"the image {self.image}"

    @property
    def how_to_mend(self) -> str:
        return f"Install podman or docker, and pull or build {self.image}, which needs /bin/sh."

    def wrap(self, argv: Sequence[str], layout: Layout) -> Confined:
        outside = child_environment()
        found = (shutil.which(name, path=outside["PATH"]) for name in ("podman", "docker"))
        if (program := next(filter(None, found), None)) is None:
            raise Unconfinable("neither podman nor docker was found")
        outside.pop("TMPDIR", None)  # The host's is not in there.
        is_podman = Path(program).name == "podman"
        name = f"foundry-{layout.name}"
        entrypoint, *arguments = layout.entry(argv)
        words = [
            *(program, "run", "--rm", "--interactive", "--pull=never", "--stop-timeout=0"),
            *(f"--name={name}", f"--workdir={layout.cwd}", f"--entrypoint={entrypoint}"),
            *_ISOLATION,
            *_as_the_owner(is_podman),
            *([] if layout.network else ["--network=none"]),
            *_file_system(layout, is_podman),
            *(f"--env={variable}" for variable in (*layout.carriers, *_ADDED_AT_THE_START)),
            *("--", self.image, *arguments),
        ]
        # The container is no descendant of the program that started it.
        return Confined(words, outside | layout.carriers, [program, "rm", "--force", name])


def _as_the_owner(is_podman: bool) -> list[str]:
    """So that what it writes is theirs to delete."""
    user = f"--user={os.getuid()}:{os.getgid()}"
    if not is_podman:
        return [user]
    # Podman would hand on the proxy variables, with any password in them.
    return [user, "--http-proxy=false", *(["--userns=keep-id"] if os.getuid() else [])]


def _file_system(layout: Layout, is_podman: bool) -> list[str]:
    # Podman would fill a cover with a copy of what it covers.
    cover = ["type=tmpfs", "ro", *["notmpcopyup"] * is_podman]
    mounts = [_bind(it.source, it.target, it.writable) for it in layout.mounts]
    mounts += [
        [*cover, f"target={path}"] if is_folder else _bind(Path(os.devnull), path, False)
        for path, is_folder in layout.hidden.items()
    ]
    return [f"--mount={_as_csv(fields)}" for fields in mounts]


def _bind(source: Path, target: Path, writable: bool) -> list[str]:
    return ["type=bind", f"source={source}", f"target={target}", *([] if writable else ["ro"])]


def _as_csv(fields: Sequence[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(fields)
    return line.getvalue()
