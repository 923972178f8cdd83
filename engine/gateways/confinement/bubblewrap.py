"""Confinement on Linux: an empty root, into which only the layout's paths are mounted."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from engine.gateways.confinement import abstract_sockets
from engine.gateways.confinement.layout import Confined, Layout, Unconfinable
from engine.gateways.environment import child_environment

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys"),
    *("/nix/store", "/gnu/store", "/snap", "/etc/resolv.conf"),  # That is often a link into /run.
)
# Without --die-with-parent, which would kill a command that is being asked politely to stop, and
# without --new-session: every caller has already left the terminal, and git ends hooks by group.
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--as-pid-1")
_OF_ITS_OWN = ("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp")


class Bubblewrap:
    name = "bubblewrap"
    system = tuple(map(Path, _SYSTEM))
    can_mount = True
    how_to_mend = (
        "Install bubblewrap, and let it create user namespaces, which AppArmor or a container"
        " may forbid."
    )

    def wrap(self, argv: Sequence[str], layout: Layout) -> Confined:
        program = shutil.which("bwrap", path=child_environment()["PATH"])
        if program is None:
            raise Unconfinable("bwrap was not found")
        words = [program, *_ISOLATION, *_OF_ITS_OWN, *_file_system(layout)]
        if layout.network:
            words = [sys.executable, "-I", "-S", abstract_sockets.__file__, *words, "--share-net"]
        words += ["--chdir", str(layout.cwd), "--", *layout.entry(argv)]
        return Confined(words, layout.carriers)


def _file_system(layout: Layout) -> list[str]:
    steps: list[tuple[Path, tuple[object, ...]]] = [
        (it.target, ("--bind" if it.writable else "--ro-bind", it.source, it.target))
        for it in layout.mounts
    ]
    steps += [
        (path, ("--tmpfs", path) if is_folder else ("--ro-bind", "/dev/null", path))
        for path, is_folder in layout.hidden.items()
    ]
    steps.sort(key=lambda step: len(step[0].parts))
    # Last, because what is mounted inside them needs somewhere to go.
    covers = [*(path for path, is_folder in layout.hidden.items() if is_folder), Path("/")]
    steps += [(path, ("--remount-ro", path)) for path in covers]
    return [str(word) for _, words in steps for word in words]
