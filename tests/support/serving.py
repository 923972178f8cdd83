"""A lasting engine that serves gRPC, on loopback or a Unix socket."""

import re
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.waiting import until

TOKEN = "made-up-for-this-test"


def serve(world, *flags):
    """Returns the engine's process, and each address that it has announced."""
    process = world.spawn("headless", *flags)

    def has_started():
        assert process.poll() is None, process.log.read_text()
        return "engine started" in process.log.read_text()

    until(has_started, "the server")
    return process, re.findall(r"serving gRPC on (.+) \(", process.log.read_text())


def certificate_in(folder):
    """For localhost, and signed by its own key. Returns the paths of both."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    since, until_ = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, since, until_)
    named = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    (folder / "cert.pem").write_bytes(named.sign(key, SHA256()).public_bytes(Encoding.PEM))
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "key.pem").write_bytes(private)
    return folder / "cert.pem", folder / "key.pem"
