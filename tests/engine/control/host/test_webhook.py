import asyncio
import hmac
import json
from urllib.parse import urlencode, urlsplit

import httpx
import pytest

from engine.control.host.webhook import listening
from engine.work import polls
from stores.errors import InvalidInput, Refused

SECRET = "a secret of some length"
PUSH = json.dumps({"repository": {"full_name": "Acme/App"}}).encode()


def signed(body, secret=SECRET, header="X-Hub-Signature-256", prefix="sha256="):
    return {header: prefix + hmac.new(secret.encode(), body, "sha256").hexdigest()}


async def test_only_a_signed_delivery_of_modest_size_hurries_a_poll(
    world, repo, store, monkeypatch
):
    monkeypatch.setenv("FOUNDRY_WEBHOOK_SECRET", SECRET)
    world.register("app", repo="github.example.com/acme/app")
    form, huge = urlencode({"payload": PUSH}).encode(), PUSH + b" " * (3 << 20)
    gitlabs = json.dumps(
        {"project": {"path_with_namespace": "acme/app"}, "repository": {}}
    ).encode()
    another = PUSH.replace(b"Acme", b"me")

    async def of_no_stated_length():
        yield huge

    async with listening(store, "0", lambda _: None) as url, httpx.AsyncClient() as client:
        assert url.startswith("http://127.0.0.1:")
        _, silent = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        for body, headers, status, hurried in [
            (PUSH, signed(PUSH), 202, {"app"}),
            (form, signed(form, header="X-Gitea-Signature", prefix=""), 202, {"app"}),
            (gitlabs, {"X-Gitlab-Token": SECRET}, 202, {"app"}),
            (another, signed(another), 202, set()),
            (b"[" * 9999, signed(b"[" * 9999), 202, set()),
            (PUSH, {}, 401, set()),
            (PUSH, signed(PUSH, "some other secret"), 401, set()),
            (PUSH, signed(another), 401, set()),
            (PUSH, {"X-Gitlab-Token": "é".encode()}, 401, set()),
            (huge, signed(huge), 413, set()),
            (of_no_stated_length(), signed(huge), 413, set()),
        ]:
            reply = await client.post(url, content=body, headers=headers)
            asked = await store.db.transaction(polls.take_requests)
            assert (reply.status_code, asked) == (status, hurried)
        assert (await client.get(url)).status_code == 405
        with pytest.raises(Refused, match="Cannot listen on"):
            await listening(store, urlsplit(url).netloc, print).__aenter__()
        silent.close()


@pytest.mark.parametrize(
    ("secret", "address", "said"),
    [("short", "0", "Set FOUNDRY_WEBHOOK_SECRET"), (SECRET, "70000", "is not an address")],
)
async def test_it_does_not_start_without_a_secret_and_an_address(
    store, monkeypatch, secret, address, said
):
    monkeypatch.setenv("FOUNDRY_WEBHOOK_SECRET", secret)

    with pytest.raises(InvalidInput, match=said):
        await listening(store, address, print).__aenter__()
