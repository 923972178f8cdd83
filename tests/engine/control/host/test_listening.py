"""The rules for where gRPC may be served. Nothing here opens a socket."""

from pathlib import Path

import pytest

from engine.control.host.listening import listening_for
from stores.errors import InvalidInput
from tests.support.serving import TOKEN, certificate_in

BEYOND_LOOPBACK = ("0.0.0.0:50051", "[::]:50051", "192.0.2.7:50051", "ops.invalid:50051", "0:50051")


@pytest.fixture
def token(tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    return tmp_path / "token"


@pytest.mark.parametrize(
    ("address", "host"),
    [
        ("50051", "127.0.0.1"),
        (":50051", "127.0.0.1"),
        (" http://127.0.0.1:50051/ ", "127.0.0.1"),
        ("localhost:50051", "localhost"),
        ("[::1]:50051", "::1"),
    ],
)
def test_loopback_needs_nothing_more(home, address, host):
    listening = listening_for(home, [address, address])

    assert (listening.ports, listening.allow_control) == (((host, 50051),), False)


def test_any_other_address_needs_both_tls_and_a_token(home, tmp_path, token):
    tls = dict(zip(("certificate", "key"), certificate_in(tmp_path), strict=True))

    for address in BEYOND_LOOPBACK:
        for too_little in ({}, tls, {"token": token}):
            with pytest.raises(InvalidInput, match="Other machines could reach"):
                listening_for(home, ["socket", address], **too_little)
        assert listening_for(home, [address], token=token, **tls).token() == TOKEN


@pytest.mark.parametrize(
    ("addresses", "more", "message"),
    [
        (["everywhere"], {}, "not an address"),
        (["70000"], {}, "not an address"),
        (["unix:"], {}, "not an address"),
        (["unix:/" + "long" * 30], {}, "too long"),
        (["unix:/a", "unix:/b"], {}, "at most one"),
        ([], {"allow_control": True}, "need --listen"),
        (["50051"], {"key": Path("key.pem")}, "both"),
        (["50051"], {"key": Path(__file__), "certificate": Path(__file__)}, "in PEM"),
    ],
)
def test_what_could_not_be_served_is_refused(home, addresses, more, message):
    with pytest.raises(InvalidInput, match=message):
        listening_for(home, addresses, **more)


def test_a_token_is_read_however_an_editor_saved_it_and_must_be_hard_to_guess(home, token):
    for encoding in ("utf-8", "utf-8-sig"):
        token.write_bytes(f" {TOKEN}\r\n".encode(encoding))
        assert listening_for(home, ["50051"], token=token).token() == TOKEN

    for weak in ("", "secret", f"{TOKEN} {TOKEN}"):
        token.write_text(weak)
        with pytest.raises(InvalidInput, match="must hold one token"):
            listening_for(home, ["50051"], token=token)


def test_a_service_is_told_the_same_from_any_directory(world, token):
    flags = ("--listen", "50051", "--listen", "socket", "--allow-control", "--token-file", "token")

    written = world.foundry("service", "install", *flags, "--json").json

    content = Path(written["path"]).read_text()
    for word in ("127.0.0.1:50051", f"unix:{world.home.socket}", "--allow-control", str(token)):
        assert word in content
    assert TOKEN not in content
    assert "--tls-cert" in world.foundry("service", "show", "--listen", "0.0.0.0:1", code=2).err
