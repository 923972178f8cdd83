"""A forge's REST API: its pages, its rate limits and its ways of saying no."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from types import GenericAlias
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import TypeAdapter, ValidationError

from engine.gateways.crash_points import crash_point
from engine.gateways.forges.errors import ForgeError, ForgeRefused, ForgeUnavailable, NotSetUp
from stores import times
from stores.disk import api_keys
from stores.record import Json
from stores.text import keep_end, one_line, unstyled

T = TypeVar("T")

LONGEST_LOG = 20_000
_MOST_PAGES, _MOST_LOGS = 200, 5
_USUAL_PAUSE, _LONGEST_PAUSE = timedelta(minutes=1), timedelta(hours=1)
_NEXT = re.compile(r'<([^>]*)>\s*;\s*rel="next"')
_limited_until: dict[str, datetime] = {}
"""By site. Asking again too soon can get a login banned."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    """With names in lower case."""
    content: bytes


class Api(ABC):
    def __init__(self, site: str, page_size: Mapping[str, int], login_fix: str) -> None:
        """`page_size` is the query that asks for the longest pages."""
        self.site, self._page_size, self._login_fix = site, page_size, login_fix

    async def get(self, shape: type[T], path: str, **query: object) -> T:
        return self._parsed(shape, await self._ask("GET", path, query))

    async def find(self, shape: type[T], path: str, **query: object) -> T | None:
        """None if there is no such thing."""
        response = await self._ask("GET", path, query, absent=(404,))
        return None if response.status == 404 else self._parsed(shape, response)

    async def pages(
        self, shape: type[T], path: str, under: str | None = None, **query: object
    ) -> list[T]:
        """All of a list, which may be `under` a key of each page."""
        found: list[T] = []
        listed: Any = GenericAlias(list, shape) | None  # Go writes an empty list as null.
        query = {**self._page_size, **query}
        for number in range(1, _MOST_PAGES + 1):
            response = await self._ask("GET", path, query)
            page: list[T] = self._parsed(listed, response, under) or []
            found += page
            total = response.headers.get("x-total-count", "")
            if link := _NEXT.search(response.headers.get("link", "")):
                # Only its query, since the token must not follow a link to another host.
                query = dict(parse_qsl(urlsplit(link[1]).query))
            elif page and total.isdecimal() and len(found) < int(total):
                query["page"] = number + 1
            else:
                return found
        raise ForgeError(f"{self.site} has more than {_MOST_PAGES} pages of {path}.")

    async def log(self, path: str, without: re.Pattern[str] | None = None) -> str | None:
        """Its end. None if it is empty or gone."""
        response = await self._ask("GET", path, {}, absent=(404, 410))
        end = response.content[-8 * LONGEST_LOG :].decode("utf-8-sig", errors="replace")
        return as_log(without.sub("", end) if without else end) if response.status < 400 else None

    async def send(self, method: str, path: str, body: Json) -> None:
        await self._ask(method, path, {}, body)
        crash_point("forge: written")

    async def post(self, shape: type[T], path: str, body: Json) -> T:
        return self._parsed(shape, await self._ask("POST", path, {}, body))

    def lacks(self, repository: str) -> NotSetUp:
        fix = "Check the project's `repo`, and that the token can see it."
        return NotSetUp(f"{self.site} has no repository named '{repository}'", fix)

    @abstractmethod
    async def _exchange(self, method: str, target: str, body: Json | None) -> Response:
        """Raises only if no response came."""

    async def _ask(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        body: Json | None = None,
        absent: tuple[int, ...] = (),
    ) -> Response:
        require_within_rate_limit(self.site)
        target = f"{path}?{urlencode(query)}" if query else path
        response = await self._exchange(method, target, body)
        if response.status < 300 or response.status in absent:
            return response
        raise self._failure(f"{method} {path}", response)

    def _failure(self, asked: str, response: Response) -> ForgeError:
        status, headers, said = response.status, response.headers, _reason(response)
        is_spent = "0" in (headers.get("x-ratelimit-remaining"), headers.get("ratelimit-remaining"))
        is_limited = is_spent or "retry-after" in headers or "rate limit" in said.lower()
        if status == 429 or (status in (403, 503) and is_limited):
            return rate_limited(self.site, _reset_of(headers))
        if status == 401:
            return NotSetUp(f"{self.site} does not accept the login", self._login_fix)
        if status < 400:
            fix = "Check the project's `repo` and `forge_url`."
            return NotSetUp(f"{self.site} redirects {asked} elsewhere", fix)
        message = f"{self.site} answered {asked} with HTTP {status}: {said or 'no reason'}"
        if status >= 500 or status == 408:
            return ForgeUnavailable(message)
        return ForgeRefused(message, status)

    def _parsed(self, shape: type[T], response: Response, under: str | None = None) -> T:
        try:
            value = json.loads(response.content)
            return TypeAdapter(shape).validate_python(value[under] if under else value)
        except (ValidationError, ValueError, LookupError, TypeError, RecursionError):
            said = one_line(api_keys.masked(response.content[:2000].decode(errors="replace")), 120)
            raise ForgeError(f"{self.site} gave an unexpected answer: {said}") from None


def as_log(text: str) -> str | None:
    return keep_end(api_keys.masked(unstyled(text)).strip(), LONGEST_LOG) or None


def joined_logs(jobs: Sequence[tuple[str, str | None]]) -> str | None:
    """Each under its job's name, and cut so that none pushes another out."""
    logs = [(name, log) for name, log in jobs if log][:_MOST_LOGS]
    parts = (f"--- {name} ---\n{keep_end(log, LONGEST_LOG // len(logs))}" for name, log in logs)
    return "\n".join(parts) or None


def token_in(variable: str, fix: str) -> str:
    token = os.environ.get(variable, "").strip()
    if not token:
        raise NotSetUp(f"{variable} is not set", fix)
    if not (token.isascii() and token.isprintable()):
        raise NotSetUp(f"{variable} does not hold a token", fix)
    return token


def rate_limited(site: str, reset: datetime | None = None) -> ForgeUnavailable:
    """Also keeps this process from asking until then."""
    now = times.now()
    until = min(reset, now + _LONGEST_PAUSE) if reset and reset > now else now + _USUAL_PAUSE
    _limited_until[site] = until
    return _limit_error(site, until)


def require_within_rate_limit(site: str) -> None:
    if (until := _limited_until.get(site)) and until > times.now():
        raise _limit_error(site, until)


def _limit_error(site: str, until: datetime) -> ForgeUnavailable:
    return ForgeUnavailable(f"{site} limits requests until {until.astimezone():%H:%M:%S}", until)


def _reset_of(headers: Mapping[str, str]) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError):
        if after := headers.get("retry-after"):
            if after.isdecimal():
                return times.now() + timedelta(seconds=max(int(after), 1))
            return parsedate_to_datetime(after).astimezone(UTC)
        for prefix in ("x-ratelimit", "ratelimit"):
            if headers.get(f"{prefix}-remaining") == "0":
                return datetime.fromtimestamp(int(headers.get(f"{prefix}-reset", "")), UTC)
    return None


def _reason(response: Response) -> str:
    said = response.content[:2000].decode(errors="replace")
    with suppress(ValueError, AttributeError):
        reply = json.loads(said)
        parts = (reply.get(key) for key in ("message", "error", "error_description", "errors"))
        said = " ".join(str(part) for part in parts if part)
    return one_line(api_keys.masked(said), 300)
