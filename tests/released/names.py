"""The list of what is stored or public. `make released-names` adds today's names to it."""

import os
import tempfile
from pathlib import Path

from stores.home import Home
from tests.released import declared, listing
from tests.released.observed import observed
from tests.released.python_names import python_names
from tests.released.step_keys import step_keys
from tests.support.environment import of_the_user
from tests.support.world import World

LIST = Path(__file__).with_name("names.txt")


def listed(*kinds):
    """The names that begin with one of these words."""
    return sorted(name for name in listing.parse(LIST.read_text()) if name.split()[0] in kinds)


def add_todays_names(world):
    names = {
        *listing.parse(LIST.read_text()),
        *declared.blocks(),
        *declared.events(),
        *declared.settings(),
        *declared.commands(),
        *declared.mcp_tools(),
        *step_keys(),
        *python_names(),
        *observed(world),
    }
    LIST.write_text(listing.render(names))


def main():
    with tempfile.TemporaryDirectory() as folder:
        for name in of_the_user():
            del os.environ[name]
        os.environ.update(
            HOME=folder,
            FOUNDRY_HOME=f"{folder}/foundry-home",
            FOUNDRY_MIN_FREE_DISK_GB="0",
            GIT_CONFIG_NOSYSTEM="1",
        )
        world = World(folder, Home.from_environment())
        try:
            add_todays_names(world)
        finally:
            world.end_processes()


if __name__ == "__main__":
    main()
