"""Where a lasting engine serves gRPC, and on what terms."""

import os
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.control.host.addresses import host_and_port, is_loopback, joined
from stores.errors import InvalidInput
from stores.formats import limits
from stores.home import Home

IN_THE_HOME = "socket"
_FORMS = f"PORT, HOST:PORT, unix:PATH or {IN_THE_HOME}"
# macOS allows 103 bytes, and the server keeps sockets with longer names beside this one.
_LONGEST_SOCKET = 92
_TOKEN = re.compile(r"[!-~]{16,1024}")


@dataclass(frozen=True)
class Tls:
    certificate: bytes
    key: bytes


@dataclass(frozen=True)
class Listening:
    ports: tuple[tuple[str, int], ...] = ()
    socket: Path | None = None
    allow_control: bool = False
    certificate_file: Path | None = None
    key_file: Path | None = None
    token_file: Path | None = None

    def arguments(self) -> list[str]:
        """Those that ask `foundry headless` for the same, from any directory."""
        addresses = [joined(*each) for each in self.ports]
        given = [
            *(("--listen", each) for each in addresses),
            ("--listen", self.socket and f"unix:{self.socket}"),
            ("--tls-cert", self.certificate_file),
            ("--tls-key", self.key_file),
            ("--token-file", self.token_file),
        ]
        flags = ["--allow-control"] * self.allow_control
        return [*(str(word) for pair in given if pair[1] for word in pair), *flags]

    def token(self) -> str | None:
        if self.token_file is None:
            return None
        token = _text_of(self.token_file).strip()
        if not _TOKEN.fullmatch(token):
            raise InvalidInput(
                f"{self.token_file} must hold one token, of 16 to 1024 ASCII characters with no"
                " space. `openssl rand -hex 32` makes one."
            )
        return token

    def tls(self) -> Tls | None:
        if self.certificate_file is None or self.key_file is None:
            return None
        files = self.certificate_file, self.key_file
        found = Tls(*(_text_of(file).encode() for file in files))
        try:  # grpcio would say only that it could not listen.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*files, password="")
        except ssl.SSLError:
            raise InvalidInput(
                f"{files[0]} and {files[1]} must be a certificate and its key, in PEM, with no"
                " passphrase."
            ) from None
        return found


def listening_for(
    home: Home,
    addresses: Sequence[str],
    allow_control: bool = False,
    certificate: Path | None = None,
    key: Path | None = None,
    token: Path | None = None,
) -> Listening | None:
    """None if there is nothing to serve. It opens no socket, and looks no name up."""
    if not addresses:
        if allow_control or certificate or key or token:
            raise InvalidInput(
                "--allow-control, --tls-cert, --tls-key and --token-file need --listen."
            )
        return None
    places = list(dict.fromkeys(_place(home, address.strip()) for address in addresses))
    ports = tuple(place for place in places if isinstance(place, tuple))
    sockets = [place for place in places if isinstance(place, Path)]
    if len(sockets) > 1:
        raise InvalidInput("Give at most one Unix socket.")
    if (certificate is None) != (key is None):
        raise InvalidInput("Give both --tls-cert and --tls-key.")
    for host, port in ports:
        if not is_loopback(host) and not (certificate and token):
            raise InvalidInput(
                f"Other machines could reach {joined(host, port)}, and the protocol has no"
                " authentication of its own. Give --tls-cert, --tls-key and --token-file, or"
                " listen on 127.0.0.1 and forward the port with ssh."
            )
    files = [file and file.expanduser().absolute() for file in (certificate, key, token)]
    listening = Listening(ports, next(iter(sockets), None), allow_control, *files)
    listening.token()
    listening.tls()
    return listening


def _place(home: Home, address: str) -> tuple[str, int] | Path:
    if address != IN_THE_HOME and not address.startswith("unix:"):
        return host_and_port(address.removeprefix("http://").removesuffix("/"), _FORMS)
    written = address.removeprefix("unix:").removeprefix("//")
    path = home.socket if address == IN_THE_HOME else Path(written).expanduser().absolute()
    if not written or not path.name:
        raise InvalidInput(f"'{address}' is not an address. Write {_FORMS}.")
    if len(os.fsencode(path)) > _LONGEST_SOCKET:
        raise InvalidInput(f"{path} is too long for a socket. Give a shorter one, as unix:PATH.")
    return path


def _text_of(file: Path) -> str:
    return limits.read(file, limits.DOCUMENT).decode("utf-8-sig", errors="replace")
