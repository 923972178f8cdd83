"""A world whose projects run on the real cluster, with a scripted agent that its workers see."""

import shutil
import tempfile
from pathlib import Path

from tests.support.waiting import until
from tests.support.world import Barrier

NODE = '$(basename "$(dirname "$HOME")")'
"""In a script, the name of the worker that runs it."""


class Farm:
    def __init__(self, world, cluster):
        self.world, self.cluster = world, cluster
        self.shared = Path(tempfile.mkdtemp(dir=cluster.shared))
        shutil.copytree(world.scripts, self.shared, dirs_exist_ok=True)
        self.shared.chmod(0o777)
        world.scripts = self.shared
        world.providers(scripted={})
        self.pools(farm={})

    def pools(self, **pools):
        usual = {"save_every_secs": 1, "give_up_after_secs": 600}
        entries = {name: self.cluster.pool(**usual | own) for name, own in pools.items()}
        self.cluster.write_hosts(self.world.home, **entries)

    def project(self, name="app", **entry):
        return self.world.project(name, **{"run_on": "farm"} | entry)

    def barrier(self, name="barrier"):
        return Barrier(self.shared / name)

    def note(self, words):
        """For a script. `notes` has them, each as a list of words."""
        return f'echo "{words}" >> {self.shared}/notes'

    def notes(self, first=None):
        path = self.shared / "notes"
        lines = map(str.split, path.read_text().splitlines()) if path.exists() else ()
        return [words[1:] if first else words for words in lines if first in (None, words[0])]

    def commands(self):
        return [argv for worker in self.cluster.workers.values() for argv in worker.commands()]

    def is_left_clean(self):
        until(lambda: not self.commands(), "the workers to have no process")
        until(lambda: not self.cluster.call("GET", "jobs?prefix=foundry-&filter=Stop==false"))
        return True
