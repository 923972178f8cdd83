"""Network addresses, as an owner writes them. No name is ever looked up."""

import ipaddress
import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from stores.errors import InvalidInput

LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"(?:\[(.+)\]:|([^:\s]*):)?([0-9]{1,5})")


def host_and_port(address: str, forms: str = "PORT or HOST:PORT") -> tuple[str, int]:
    """With no host, it is this machine's loopback."""
    parts = _ADDRESS.fullmatch(address.strip())
    if not parts or int(parts[3]) > 65535:
        raise InvalidInput(f"'{address}' is not an address. Write {forms}.")
    return parts[1] or parts[2] or LOOPBACK, int(parts[3])


def joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def other_host(url: str) -> str | None:
    """The host in a daemon's address, unless it is this one."""
    url = url.strip()
    if url.startswith("unix:"):
        return None
    try:
        host = urlsplit(url if "//" in url else f"//{url}").hostname
    except ValueError:
        return url
    is_here = not host or is_loopback(host) or host == socket.gethostname().lower()
    return None if is_here else host
