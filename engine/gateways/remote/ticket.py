"""What the engine keeps in a key's folder about a command that it has sent to a pool."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from engine.gateways.git.travel_notes import TravelNotes
from engine.gateways.nomad.jobs import JOB_PREFIX
from engine.gateways.processes.command import Spec
from engine.gateways.processes.executor import TICKET
from engine.gateways.processes.passage import Passage
from stores.disk.files import write_atomically
from stores.errors import SettingsError
from stores.home import Home
from stores.record import Record
from stores.settings.file import SettingsFile
from stores.settings.hosts import Hosts, Pool
from stores.text import digest, slug


class Place(Record):
    node: str
    node_name: str
    worktree: str
    """The name of the worktree, as it was then."""


class Ticket(Record):
    folder: Path
    passage: Passage
    spec: Spec
    variables: dict[str, str]
    """Foundry's own. Nothing of the engine's environment is among them."""
    pool: Pool
    """As it was, in case it is taken out of hosts.json."""
    place: Place | None = None
    """Written before the order is sent, and never changed. So only one node ever gets the order."""
    has_begun: bool = False
    """That node has said that it has the order."""

    @classmethod
    def read(cls, folder: Path) -> "Ticket":
        return cls.model_validate_json((folder / TICKET).read_bytes())

    def saved(self) -> "Ticket":
        """Blocking."""
        write_atomically(self.folder / TICKET, self.model_dump_json().encode())
        return self

    def placed_on(self, node: str, node_name: str) -> "Ticket":
        """Blocking. The worktree's later commands go to that node too."""
        self.notes.copied_to(self.passage.pool, node)
        place = Place(node=node, node_name=node_name, worktree=self.notes.named())
        return self.but(place=place).saved()

    @property
    def job_id(self) -> str:
        return f"{JOB_PREFIX}{slug(self.folder.name, 'process')}-{digest(str(self.folder))}"

    @property
    def notes(self) -> TravelNotes:
        return TravelNotes(self.passage.admin)

    @property
    def home(self) -> Home:
        return Home(self.passage.home)


def hosts_in(home: Home) -> Hosts:
    return _hosts_file(home.root).current()


@cache
def _hosts_file(root: Path) -> SettingsFile[Hosts]:
    return SettingsFile(Home(root), Home(root).hosts, Hosts)


def pool_now(home: Home, name: str, otherwise: Pool) -> Pool:
    """So that mending an address or a token reaches work that waits."""
    with suppress(SettingsError):
        return hosts_in(home).pools.get(name, otherwise)
    return otherwise
