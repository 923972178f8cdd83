"""Running `gh`: its own commands, and `gh api` for what they do not offer."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from json import dumps
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from engine.gateways.environment import child_environment, environment_with_tokens
from engine.gateways.forges.api import (
    Api,
    Response,
    rate_limited,
    require_within_rate_limit,
    token_in,
)
from engine.gateways.forges.errors import ForgeError, ForgeRefused, ForgeUnavailable, NotSetUp
from engine.gateways.processes import Command, ExitReason, Finished, Processes, passing_processes
from stores.disk.files import last_text
from stores.formats import limits
from stores.record import Json, Record
from stores.text import one_line

T = TypeVar("T")

_TIMEOUT_SECONDS = 120
_NEEDS_LOGIN = 4
# Each of these would put colour, a pager or a trace into output that is parsed.
_FOR_TERMINALS = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
_UNATTENDED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}
_ALLOW_COLOUR = "--allow-escape-sequences"
_LIMITED = re.compile(r"rate limit|HTTP 429|submitted too quickly", re.IGNORECASE)
_DOWN = re.compile(
    r"HTTP 5\d\d|status code: 5\d\d|error connecting to|dial tcp|timeout|connection reset|\bEOF\b"
    r"|Something went wrong"
)
_RESPONSE = re.compile(rb"HTTP/\S+ (\d{3})[^\n]*\n((?:[^\r\n]+\r?\n)*)\r?\n")


def require_gh(search_path: str | None = None) -> str:
    program = shutil.which("gh", path=search_path or child_environment()["PATH"])
    if program is None:
        raise NotSetUp("gh is not installed, or not on PATH", "Install the GitHub CLI.")
    return program


class _Fault(Record):
    message: str


class _Answer(Record):
    data: Json | None = None
    errors: tuple[_Fault, ...] = ()


class Gh(Api):
    def __init__(self, host: str | None, token_variable: str | None) -> None:
        """Without a host or a variable, gh uses its own default host and its own login."""
        self._host, self._token_variable = host, token_variable
        fix = f"Run `gh auth login{f' --hostname {host}' if host else ''}`."
        if token_variable:
            fix = f"Put an access token in {token_variable}, where Foundry's engine runs."
        super().__init__(host or "GitHub", {"per_page": 100}, fix)

    async def run(self, processes: Processes, *args: str, stdin: Path | None = None) -> Finished:
        """Raises unless it succeeded."""
        require_within_rate_limit(self.site)
        finished = await self._start(processes, "-".join(["gh", *args[:2]]), args, stdin)
        if not finished.ok:
            raise self._gh_failure(" ".join(args[:2]), finished)
        return finished

    async def json(self, shape: type[T], fields: str, *args: str) -> T:
        async with passing_processes() as processes:
            finished = await self.run(processes, *args, "--json", fields)
            reply = limits.read(finished.stdout, limits.BULK)
        try:
            return TypeAdapter(shape).validate_json(reply)
        except ValidationError:
            said = one_line(reply.decode(errors="replace"), 120)
            raise ForgeError(f"gh {args[0]} {args[1]} gave an unexpected answer: {said}") from None

    async def graphql(self, shape: type[T], at: str, query: str, **variables: object) -> T:
        """`at` is the dotted path to what is wanted in the answer."""
        answer = await self.post(_Answer, "graphql", {"query": query, "variables": variables})
        if said := one_line(" ".join(fault.message for fault in answer.errors), 300):
            raise self._failure_from(said, f"{self.site} refused: {said}")
        found: object = answer.data
        for key in at.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return self._parsed(shape, Response(200, {}, dumps(found).encode()))

    async def _exchange(self, method: str, target: str, body: Json | None) -> Response:
        args = ["api", target, "--include", "--method", method]
        args += ["--hostname", self._host] if self._host else []
        async with passing_processes() as processes:
            with tempfile.NamedTemporaryFile("w", prefix="foundry-") as sent:
                sent.write(dumps(body))
                sent.flush()
                args += ["--input", sent.name] if body is not None else []
                finished = await self._start(processes, "gh-api", args, None)
            # A recent gh withholds a coloured log without this flag, which an older one rejects.
            if method == "GET" and _ALLOW_COLOUR in last_text(finished.stderr, 2000):
                finished = await self._start(processes, "gh-log", [*args, _ALLOW_COLOUR], None)
            reply = limits.read(finished.stdout, limits.BULK)
            head = _RESPONSE.match(reply)
            # A success that gh did not finish printing is cut short. GraphQL's errors are not.
            if not head or (head[1] < b"300" and not finished.ok and target != "graphql"):
                raise self._gh_failure("api", finished)
        lines = (line.partition(":") for line in head[2].decode("latin-1").splitlines())
        headers = {name.lower(): value.strip() for name, _, value in lines}
        return Response(int(head[1]), headers, reply[head.end() :])

    async def _start(
        self, processes: Processes, key: str, args: Sequence[str], stdin: Path | None
    ) -> Finished:
        inherited = {k: v for k, v in environment_with_tokens().items() if k not in _FOR_TERMINALS}
        command = Command(
            argv=[require_gh(), *args],
            cwd=Path(os.sep),  # In a repository, gh would consult its remotes and its branch.
            env=inherited | self._named_token() | _UNATTENDED,
            timeout=_TIMEOUT_SECONDS,
            stdin=stdin,
        )
        return await processes.run(key, command)

    def _named_token(self) -> dict[str, str]:
        if not self._token_variable:
            return {}
        token = token_in(self._token_variable, self._login_fix)
        return dict.fromkeys(["GH_TOKEN", "GH_ENTERPRISE_TOKEN"], token)

    def _gh_failure(self, command: str, finished: Finished) -> ForgeError:
        said = one_line(last_text(finished.stderr, 2000), 300)
        message = f"gh {command} {finished.how_it_ended}: {said or 'it gave no reason'}"
        if finished.exit.code == _NEEDS_LOGIN:
            return NotSetUp("gh is not logged in", self._login_fix)
        if finished.exit.ending is not ExitReason.EXITED:
            return ForgeUnavailable(message)
        return self._failure_from(said, message)

    def _failure_from(self, said: str, message: str) -> ForgeError:
        if "HTTP 401" in said or "401 Unauthorized" in said:
            return NotSetUp("GitHub does not accept gh's login", self._login_fix)
        if "Could not resolve to a Repository" in said:
            fix = "Check the project's `repo`, and that gh's login can see it."
            return NotSetUp(said.removeprefix("GraphQL: ").partition(". (")[0], fix)
        if _LIMITED.search(said):
            return rate_limited(self.site)
        return ForgeUnavailable(message) if _DOWN.search(said) else ForgeRefused(message)
