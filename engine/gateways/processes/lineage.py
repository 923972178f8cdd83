"""Which work items this host's processes run for. Blocking."""

import ipaddress
from collections.abc import Iterator
from contextlib import suppress

import psutil


def work_items_of(pid: int) -> set[str]:
    """Its ancestors' too, so that a command under `env -i` is still its agent's."""
    return _by_process().get(pid, set())


def work_items_behind(host: str, port: int) -> set[str]:
    """Those of whatever holds the TCP connection that comes from this address."""
    found: set[str] = set()
    for pid, ids in _by_process().items():
        with suppress(psutil.Error):
            ends = (it.laddr for it in psutil.Process(pid).net_connections("tcp") if it.raddr)
            if any(end.port == port and _plain(end.ip) == _plain(host) for end in ends):
                found |= ids
    return found


def _by_process() -> dict[int, set[str]]:
    table = {it.pid: it.info for it in psutil.process_iter(["ppid", "environ"])}

    def upwards(pid: int) -> Iterator[str]:
        seen = set()
        while pid in table and pid not in seen:
            seen.add(pid)
            if item_id := (table[pid]["environ"] or {}).get("FOUNDRY_WORK_ITEM"):
                yield item_id
            pid = table[pid]["ppid"]

    return {pid: ids for pid in table if (ids := set(upwards(pid)))}


def _plain(host: str) -> object:
    """A dual-stack socket shows an IPv4 address inside an IPv6 one."""
    address = ipaddress.ip_address(host.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address
