"""What one piece of work is allowed, and holding a command to that."""

import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from engine.gateways.confinement.bubblewrap import Bubblewrap
from engine.gateways.confinement.container import Container
from engine.gateways.confinement.layout import Confined, Confinement, Unconfinable, is_inside
from engine.gateways.confinement.macos import MacSandbox
from engine.gateways.confinement.planning import Allowance, in_sight, lay_out
from engine.gateways.probing import probe
from stores.home import Home
from stores.text import keep_end, one_line

if TYPE_CHECKING:  # Workers import this module without them.
    from engine.gateways.processes import Command
    from stores.settings.registry import Project, Registry

_TRIAL_SECONDS = 60


class Sandbox(Allowance):
    scratch: Path
    """Gets a folder for each command. Whoever made the sandbox deletes it."""
    image: str | None = None

    @classmethod
    def around(cls, directory: Path, home: Home, registry: "Registry", scratch: Path) -> "Sandbox":
        """The least: no network, no git, and a cache that is not kept."""
        private = (home.root, *home.moved.values(), *(it.path for it in registry.projects))
        return cls(directory=directory, private=private, scratch=scratch, cache=scratch / "cache")

    def as_allowed_in(self, project: "Project", home: Home, *, stranger: bool = False) -> "Sandbox":
        """A stranger's code gets the project's tools, and nothing it could steal or spoil."""

        def is_fixed(path: Path) -> bool:
            """Inside a writable folder, an earlier gate may have made it a link."""
            return not is_inside(path.parent, project.gate_write)

        tooled = self.but(
            image=project.gate_image,
            readable=(*self.readable, *(it for it in project.gate_read if is_fixed(it))),
            private=(*self.private, project.path),
        )
        if stranger:
            return tooled.but(cache=self.temp / "cache") if self.temp else tooled
        return tooled.but(
            cache=home.gate_cache / project.folder_name,
            writable=project.gate_write,
            variables=project.gate_env,
            network=project.gate_network,
        )

    @property
    def confinement(self) -> Confinement:
        if self.image:
            return Container(self.image)
        return MacSandbox() if sys.platform == "darwin" else Bubblewrap()

    def confine(
        self,
        argv: Sequence[str],
        cwd: Path,
        variables: Mapping[str, str],
        folder: Path | None = None,
    ) -> Confined:
        """Blocking. The command gets `variables` as well as those that are allowed."""
        folder, confinement = folder or self.new_folder(), self.confinement
        return confinement.wrap(argv, lay_out(self, confinement, folder, cwd, variables))

    def hold(self, command: "Command") -> "Command":
        """Blocking. Its `env` is only what it needs beyond the variables that are allowed."""
        held = self.confine(command.argv, command.cwd, command.env)
        return replace(command, argv=held.argv, env=held.env, afterwards=held.afterwards)

    def shows(self) -> Callable[[Path], bool]:
        """Blocking. Tells whether a path of the host's is there for a command."""
        return partial(is_inside, folders=in_sight(self, self.confinement))

    def new_folder(self) -> Path:
        """Never one that a command has had, and may have left links in."""
        folder = self.scratch.resolve() / secrets.token_hex(8)
        folder.mkdir(mode=0o700, parents=True)
        return folder

    def require(self) -> None:
        """Blocking. Runs an empty command as setup would be run, or raises Unconfinable."""
        with tempfile.TemporaryDirectory(prefix="foundry-") as name:
            folder = Path(name).resolve()
            (empty := folder / "empty").mkdir()
            trial = self.but(
                directory=empty, git_dir=None, scratch=folder, cache=folder / "cache", network=True
            )
            try:
                _run(trial.confine(["/bin/sh", "-c", ":"], empty, {}))
            except (Unconfinable, OSError, subprocess.TimeoutExpired) as error:
                confinement = self.confinement
                cause = keep_end(one_line(str(error), 2000), 240).rstrip(".")
                raise Unconfinable(
                    f"The sandbox ({confinement.name}) is unavailable: {cause}."
                    f" {confinement.how_to_mend}"
                ) from None


def _run(confined: Confined) -> None:
    done = probe(confined.argv, confined.env, _TRIAL_SECONDS)
    if done.returncode:
        raise Unconfinable(done.stderr.strip() or f"it exited {done.returncode}")
