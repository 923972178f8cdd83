"""`hosts.json`: the pools of Nomad workers that a project's processes may be sent to."""

import re
from ipaddress import ip_address
from typing import Annotated, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from stores.errors import NotFound
from stores.record import Json, Omitted
from stores.settings.document import AbsolutePath, Document, NonBlank, Positive, Trimmed

THIS_HOST = "local"
"""Where a pool may be named, this names none."""
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,62}", re.ASCII)


def _pool_name(name: str) -> str:
    if name == THIS_HOST:
        raise ValueError(f"'{THIS_HOST}' means this host; give the pool another name")
    if not _NAME.fullmatch(name):
        raise ValueError("a pool's name is made of letters, digits, dots, dashes and underscores")
    return name


def _address(text: str) -> str:
    parts = urlsplit(text)
    is_bare = not (parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc)
    if not (parts.scheme in ("http", "https") and parts.hostname and is_bare and parts.port != 0):
        raise ValueError("should be like https://nomad.example.com:4646")
    return f"{parts.scheme}://{parts.netloc}"


PoolName: TypeAlias = Annotated[str, AfterValidator(_pool_name)]


def pool_among(*choices: str | None) -> str | None:
    """The first choice that was made, given from the narrowest to the widest. None is this host."""
    chosen = next(filter(None, choices), None)
    return None if chosen == THIS_HOST else chosen


class Constraint(Document):
    """As in a Nomad job."""

    attribute: NonBlank
    operator: NonBlank = "="
    value: str = ""

    @model_validator(mode="after")
    def _names_an_attribute(self) -> Self:
        if not self.attribute.startswith("${"):  # Nomad would compare the very words.
            raise ValueError(f"write the attribute as Nomad does: ${{{self.attribute}}}")
        return self


class Resources(Document):
    """What Nomad sets aside for each process."""

    cpu: Positive = 1000
    """In MHz."""
    memory_mb: Annotated[Positive, Field(ge=10)] = 2048


class Pool(Document):
    address: Annotated[Trimmed, AfterValidator(_address)]
    token_file: AbsolutePath | None = None
    ca_file: AbsolutePath | None = None
    cert_file: AbsolutePath | None = None
    key_file: AbsolutePath | None = None
    tls_server_name: NonBlank | None = None
    namespace: NonBlank = "default"
    node_pool: NonBlank = "default"
    datacenters: Annotated[tuple[NonBlank, ...], Field(min_length=1)] = ("*",)
    constraints: Annotated[tuple[Constraint, ...], Omitted] = ()
    resources: Resources = Field(default_factory=Resources)
    driver: NonBlank = "raw_exec"
    driver_config: Annotated[Json, Omitted] = Field(default_factory=dict)
    """Added to the task's `config`, such as the `image` that the docker driver needs."""
    python: NonBlank = "python3"
    directory: NonBlank = "~/.foundry-worker"
    """On each worker, for its caches and worktrees."""
    capacity: Positive = 4
    """How many items may work on it at once."""
    save_every_secs: Positive = 60
    give_up_after_secs: Positive = 120
    """For how long a worker may be away before its work goes on elsewhere."""

    @model_validator(mode="before")
    @classmethod
    def _holds_no_token(cls, data: object) -> object:
        if isinstance(data, dict) and "token" in data:
            raise ValueError("put the token in a file of its own, and name that in token_file")
        return data

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("give both cert_file and key_file, or neither")
        if not self.uses_tls and (self.ca_file or self.cert_file or self.tls_server_name):
            raise ValueError("the TLS settings need an address that starts with https://")
        return self

    @property
    def uses_tls(self) -> bool:
        return self.address.startswith("https://")

    @property
    def is_on_loopback(self) -> bool:
        host = urlsplit(self.address).hostname or ""
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


class Hosts(Document):
    version: Literal[1] = 1
    pools: dict[PoolName, Pool] = Field(default_factory=dict)

    def get(self, name: str) -> Pool:
        if pool := self.pools.get(name):
            return pool
        raise NotFound.among("pool", name, self.pools, "Describe it in hosts.json.")
