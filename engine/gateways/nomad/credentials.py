"""A pool's token and certificates, read from the files that hosts.json names."""

import ssl

from engine.gateways.nomad.errors import ClusterNotSetUp
from stores.settings.hosts import Pool

_CHECK = "Check the pool in hosts.json."


def token_of(pool: Pool) -> str | None:
    """Read each time, so that a token can be replaced under a running engine."""
    if pool.token_file is None:
        return None
    try:
        with pool.token_file.open("rb") as file:
            token = file.read(4096).decode("utf-8-sig", "replace").strip()
    except OSError as error:
        raise ClusterNotSetUp(f"{pool.token_file}: {error.strerror}", _CHECK) from None
    if not (token and token.isascii() and token.isprintable() and " " not in token):
        fix = "It should hold the token's secret ID and nothing else."
        raise ClusterNotSetUp(f"{pool.token_file} does not hold a token", fix)
    return token


def tls_of(pool: Pool) -> ssl.SSLContext:
    if not pool.uses_tls:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, and quick to make.
    reading = str(pool.ca_file)
    try:
        context = ssl.create_default_context(cafile=pool.ca_file)
        if pool.cert_file:
            reading = f"{pool.cert_file} with {pool.key_file}"
            # With no password given, an encrypted key would be asked for on the terminal.
            context.load_cert_chain(pool.cert_file, pool.key_file, password="")
    except OSError as error:
        why = "not usable as PEM" if isinstance(error, ssl.SSLError) else error.strerror
        raise ClusterNotSetUp(f"{reading}: {why}", _CHECK) from None
    return context
