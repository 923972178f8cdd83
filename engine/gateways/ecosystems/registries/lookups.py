"""Many questions to registries at once, each asked once, and all over by a deadline.

Answers are kept on disk for as long as each registry allows.
"""

import asyncio
import netrc
import re
import tempfile
import time
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import TypeAlias
from urllib.parse import urlsplit

import httpx

from engine.gateways.ecosystems.registries import addresses, clients
from engine.gateways.ecosystems.registries.addresses import NotListed, Unavailable, host_of
from engine.gateways.ecosystems.tree import MISSHAPEN
from engine.gateways.environment import Variable, number_from_environment
from engine.gateways.git.commands import Git, GitError
from stores import times
from stores.disk.files import write_atomically
from stores.formats import limits
from stores.record import Record, Timestamp
from stores.text import digest

_USUAL_SECONDS = 300
_LONGEST_SECONDS = 3600
_AT_ONCE = 24
_ATTEMPTS = 3
_BUSY = (429, 500, 502, 503, 504)
_ABSENT = (404, 410, 451)
# What came back may be anything, such as a proxy's login page.
_GARBLED = (*MISSHAPEN, SyntaxError, EOFError, OSError, zlib.error)


class Release(Record):
    version: str
    withdrawn: bool = False
    """Yanked, retired or deprecated."""
    requires: str = ""
    """The versions of Python that it works with."""
    ahead_of_latest: bool = False
    """Published to npm under another tag, such as `next`."""
    published: Timestamp | None = None
    too_new: bool = False
    """For the project's package manager, which waits."""
    forks: bool = False
    """uv can lock it only for some of the project's Pythons."""


class CachedAnswer(Record):
    releases: tuple[Release, ...]
    fresh_until: Timestamp
    etag: str | None = None


def _lifetime(cache_control: str) -> int:
    if "no-cache" in cache_control or "no-store" in cache_control:
        return 0
    stated = re.search(r"\bmax-age=(\d+)", cache_control)
    return min(int(stated[1]), _LONGEST_SECONDS) if stated else _USUAL_SECONDS


Releases: TypeAlias = tuple[Release, ...]
Parse: TypeAlias = Callable[[bytes], Iterable[Release]]


@asynccontextmanager
async def open_lookups(cache: Path) -> AsyncIterator["Lookups"]:
    seconds = number_from_environment(Variable.LOOKUP_SECONDS, 60)
    client = await asyncio.to_thread(
        httpx.AsyncClient,
        headers={"User-Agent": "foundry"},
        follow_redirects=True,
        timeout=seconds / 4,
    )
    async with client:
        yield Lookups(client, cache, seconds)


class Lookups:
    def __init__(self, client: httpx.AsyncClient, cache: Path, seconds: float) -> None:
        self._client = client
        self._cache = cache
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._asked: dict[str, asyncio.Future[Releases]] = {}
        self._netrc = _read_netrc()

    async def get(
        self, url: str, parse: Parse, login: str | None = None, accept: str = "*/*"
    ) -> Releases:
        """`login` is an Authorization header. Without one, the address or `.netrc` may give it."""
        if urlsplit(url).scheme not in ("http", "https"):
            raise Unavailable("its registry is not reached over HTTP")
        _ = urlsplit(url).port  # Raises if a slash in a password has made it pass for the host.
        user, _, password = self._netrc.get(urlsplit(url).hostname or "", ("", "", ""))
        login = addresses.login_in(url) or login or addresses.basic(user, password)
        headers = {"Accept": accept} | ({"Authorization": login} if login else {})
        url = addresses.without_login(url)
        key = f"{url} {accept}"  # npm's short form of a page has no dates.
        return await self._once(key, lambda: self._get(key, url, headers, parse))

    async def run(
        self, argv: Sequence[str], variables: Mapping[str, str], parse: Parse
    ) -> Releases:
        """For a registry that its own client asks best."""
        key = repr([*argv, *variables.items()])
        return await self._once(key, lambda: self._run(key, argv, variables, parse))

    async def tags(self, repository: str) -> Releases:
        """Git brings the user's own credentials and `insteadOf` rules."""
        return await self._once(repository, lambda: self._tags(repository))

    def _once(self, key: str, ask: Callable[[], Awaitable[Releases]]) -> Awaitable[Releases]:
        async def in_turn() -> Releases:
            async with self._slots:
                cached = await asyncio.to_thread(self._cached, key)
                fresh = cached is not None and cached.fresh_until > times.now()
                return cached.releases if cached and fresh else await ask()

        if key not in self._asked:
            self._asked[key] = asyncio.ensure_future(in_turn())
        return self._asked[key]

    async def _run(
        self, key: str, argv: Sequence[str], variables: Mapping[str, str], parse: Parse
    ) -> Releases:
        try:
            releases = tuple(parse(await clients.ask(argv, variables, self._time_left(""))))
        except TimeoutError:
            raise self._too_slow("") from None
        except _GARBLED:
            raise Unavailable(f"{argv[0]} did not answer with a list of releases") from None
        await asyncio.to_thread(self._keep, key, releases, "", None)
        return releases

    async def _get(self, key: str, url: str, headers: Mapping[str, str], parse: Parse) -> Releases:
        known = await asyncio.to_thread(self._cached, key)
        unless = {"If-None-Match": known.etag} if known and known.etag else {}
        response = await self._respond(url, {**headers, **unless})
        if known and response.status_code == httpx.codes.NOT_MODIFIED:
            releases = known.releases
        else:
            releases = await asyncio.to_thread(_read, response, parse, host_of(url))
        lifetime, etag = response.headers.get("Cache-Control", ""), response.headers.get("ETag")
        await asyncio.to_thread(self._keep, key, releases, lifetime, etag)
        return releases

    async def _respond(self, url: str, headers: Mapping[str, str]) -> httpx.Response:
        """A library's own words are left out, since they may quote a header or an address."""
        try:
            async with asyncio.timeout(self._time_left(url)):
                return await self._fetch_with_retries(url, headers)
        except (TimeoutError, httpx.TimeoutException):
            raise self._too_slow(url) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            why = "untrusted certificate; set SSL_CERT_FILE" if untrusted else type(error).__name__
            raise Unavailable(f"{host_of(url)} cannot be reached ({why})") from None

    async def _fetch_with_retries(self, url: str, headers: Mapping[str, str]) -> httpx.Response:
        for attempt in range(1, _ATTEMPTS):
            response = await self._fetch(url, headers)
            asked = response.headers.get("Retry-After", "")
            pause = int(asked) if asked.isdecimal() else attempt / 4
            if response.status_code not in _BUSY or pause >= self._deadline - time.monotonic():
                return response
            await asyncio.sleep(pause)
        return await self._fetch(url, headers)

    async def _fetch(self, url: str, headers: Mapping[str, str]) -> httpx.Response:
        """The limit is on the body as decompressed."""
        async with self._client.stream("GET", url, headers=headers) as response:
            body = bytearray()
            async for piece in response.aiter_bytes():
                body += piece
                if len(body) > limits.BULK:
                    raise Unavailable(
                        f"the answer of {host_of(url)} is {limits.larger_than(limits.BULK)}"
                    )
        response.headers.pop("Content-Encoding", None)
        return httpx.Response(response.status_code, headers=response.headers, content=bytes(body))

    async def _tags(self, repository: str) -> Releases:
        asking = ("ls-remote", "--tags", "--refs", "--", repository)
        with tempfile.TemporaryDirectory() as scratch:
            git = Git(Path(scratch), Path(scratch, "lock"))
            try:
                listing = await git.write(*asking, timeout=self._time_left(repository))
            except GitError as error:
                if "timed out after" in error.output:
                    raise self._too_slow(repository) from None
                raise Unavailable("git cannot list its repository's tags") from None
        names = (line.partition("refs/tags/")[2] for line in listing.splitlines())
        releases = tuple(Release(version=name) for name in names)
        await asyncio.to_thread(self._keep, repository, releases, "", None)
        return releases

    def _cached(self, key: str) -> CachedAnswer | None:
        try:
            return CachedAnswer.model_validate_json(self._path(key).read_bytes())
        except (OSError, ValueError):
            return None

    def _keep(self, key: str, releases: Releases, cache_control: str, etag: str | None) -> None:
        fresh_until = times.now() + timedelta(seconds=_lifetime(cache_control.lower()))
        answer = CachedAnswer(releases=releases, fresh_until=fresh_until, etag=etag)
        write_atomically(self._path(key), answer.model_dump_json(exclude_defaults=True).encode())

    def _path(self, key: str) -> Path:
        return self._cache / f"{digest(key)}.json"

    def _time_left(self, url: str) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise self._too_slow(url)
        return left

    def _too_slow(self, url: str) -> Unavailable:
        who = host_of(url) or "its repository"
        return Unavailable(
            f"{who} did not answer in time (FOUNDRY_LOOKUP_SECONDS is {self._seconds:g})"
        )


def _read(response: httpx.Response, parse: Parse, host: str) -> Releases:
    status = response.status_code
    if status in _ABSENT:
        raise NotListed(f"{host} has no such package")
    if status in (401, 403):
        raise Unavailable(f"{host} answered {status}; check your credentials for it")
    if not response.is_success:
        raise Unavailable(f"{host} answered {status}")
    try:
        return tuple(parse(response.content))
    except _GARBLED:
        raise Unavailable(f"{host} did not answer with a list of releases") from None


def _read_netrc() -> Mapping[str, tuple[str, str | None, str | None]]:
    try:
        return netrc.netrc(addresses.user_folder("NETRC", "~/.netrc")).hosts
    except (OSError, netrc.NetrcParseError):
        return {}
