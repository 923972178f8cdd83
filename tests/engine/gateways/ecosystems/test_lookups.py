"""Registries that are down, slow, busy or talking nonsense, and the cache."""

import gzip
import json
import threading
from datetime import timedelta
from pathlib import Path

import pytest

from stores import times
from stores.formats import limits
from tests.support.manifests import npm_project
from tests.support.package_registry import PackageRegistry, Reply

ONE = npm_project(a=("^1", "1.0.0"))


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply(status=404), "has no such package"),
        (Reply(status=401), "answered 401; check your credentials"),
        (Reply(status=503, headers={"Retry-After": 0}), "answered 503"),
        (Reply(status=429, headers={"Retry-After": 3600}), "answered 429"),
        (Reply("<html>Sign in to the Wi-Fi</html>"), "did not answer with a list of releases"),
        (Reply({"error": "no"}), "did not answer with a list of releases"),
        (Reply({"versions": {"9.0.0": {}}}), "does not list the locked version, 1.0.0"),
        (Reply(status=302, headers={"Location": "a"}), "cannot be reached (TooManyRedirects)"),
    ],
)
async def test_a_bad_answer_is_never_taken_for_current(registry, ask, reply, reason):
    registry.routes["/npm/a"] = reply
    assert reason in (await ask(ONE))["a"]


async def test_an_answer_is_limited_as_decompressed(registry, ask, monkeypatch):
    registry.npm("a", "1.0.0", "1.0.1")
    page = json.dumps(registry.routes["/npm/a"].body).encode() + b" " * (2 << 20)
    registry.routes["/npm/a"] = Reply(gzip.compress(page), headers={"Content-Encoding": "gzip"})
    with monkeypatch.context() as patch:
        patch.setattr(limits, "BULK", 1 << 20)
        assert "is larger than 1 MiB" in (await ask(ONE))["a"]
    assert await ask(ONE) == {"a": ["1.0.1"]}


async def test_a_busy_registry_is_asked_again(registry, ask):
    registry.npm("a", "1.0.0", "1.0.1")
    refusals = iter([Reply(status=429, headers={"Retry-After": 0}), Reply(status=502)])
    registry.before = lambda request: next(refusals, None)
    assert await ask(ONE) == {"a": ["1.0.1"]}


@pytest.mark.parametrize(
    "npmrc",
    [
        "registry=http://ada:s3cret@HOST/s3cret/",
        "registry=http://HOST/\n//HOST/:_authToken=s3cret\N{SNOWMAN}",
        "registry=http://ada:s3cret@[HOST/",
        "registry=http://ada:s3cret/x@HOST/",
        "registry=ada:s3cret@HOST",
    ],
)
async def test_no_reason_quotes_a_credential(ask, monkeypatch, npmrc):
    with PackageRegistry() as stopped:
        monkeypatch.delenv("npm_config_registry", raising=False)
    Path("~/.npmrc").expanduser().write_text(npmrc.replace("HOST", stopped.url[7:]))
    reason = (await ask(ONE))["a"]
    assert isinstance(reason, str)
    assert "s3cret" not in reason


async def test_a_login_does_not_follow_a_redirect_elsewhere(registry, ask, monkeypatch):
    with PackageRegistry() as other:
        other.npm("a", "1.0.0", "1.0.1")
        registry.routes["/a"] = Reply(status=302, headers={"Location": f"{other.url}/npm/a"})
        monkeypatch.setenv("npm_config_registry", registry.url.replace("//", "//ada:s3cret@"))
        assert await ask(ONE) == {"a": ["1.0.1"]}
    assert "authorization" in registry.requests[0].headers
    assert "authorization" not in other.requests[0].headers


async def test_a_registry_that_never_answers_is_given_up_on(registry, ask, monkeypatch):
    monkeypatch.setenv("FOUNDRY_LOOKUP_SECONDS", "0.3")
    registry.before = lambda request: registry.closing.wait() and None
    found = await ask(npm_project(**{f"p{number}": ("^1", "1.0.0") for number in range(200)}))
    assert len(found) == 200
    assert all("did not answer in time" in reason for reason in found.values())
    assert len(registry.requests) < 200


async def test_lookups_overlap_and_each_package_is_asked_about_once(registry, ask):
    names = [f"p{number}" for number in range(10)]
    for name in names:
        registry.npm(name, "1.0.0", "1.0.1")
    all_in_flight = threading.Barrier(len(names))
    registry.before = lambda request: all_in_flight.wait() and None
    dependencies = dict.fromkeys(names, ("^1", "1.0.0"))
    found = await ask(npm_project(**dependencies) | npm_project("web/", **dependencies))
    assert (found, len(registry.requests)) == ({name: ["1.0.1"] for name in names}, len(names))


async def test_an_answer_is_kept_while_fresh_and_then_checked(registry, ask, monkeypatch):
    registry.npm("a", "1.0.0", "1.0.1")
    registry.routes["/npm/a"].headers = {"Cache-Control": "public, max-age=60", "ETag": '"one"'}
    assert await ask(ONE) == await ask(ONE) == {"a": ["1.0.1"]}
    assert len(registry.requests) == 1

    later = times.now() + timedelta(seconds=61)
    monkeypatch.setattr(times, "now", lambda: later)
    registry.before = lambda request: Reply(status=500, headers={"Retry-After": 0})
    assert "answered 500" in (await ask(ONE))["a"]
    registry.before = lambda request: Reply(status=304)
    assert await ask(ONE) == {"a": ["1.0.1"]}
    assert registry.requests[-1].headers["if-none-match"] == '"one"'
