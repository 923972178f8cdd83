"""Asking one pool's Nomad. Any request may be repeated."""

import asyncio
import json
import re
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from itertools import compress
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlencode

import httpx
from pydantic import ValidationError
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, WebSocketException

from engine.gateways.nomad.credentials import tls_of, token_of
from engine.gateways.nomad.errors import (
    ClusterError,
    ClusterNotSetUp,
    ClusterRefused,
    ClusterUnavailable,
    denied,
)
from engine.gateways.nomad.jobs import JOB_PREFIX, specification
from engine.gateways.nomad.records import TASK, Allocation, Evaluation, Node, Plan, Reply, Shortfall
from engine.gateways.nomad.session import ExecSession
from stores.record import Json
from stores.settings.hosts import Pool
from stores.text import one_line

R = TypeVar("R", bound=Reply)

_TIMEOUT = httpx.Timeout(30, connect=5)
# A Nomad agent allows 100 from one address. More would also slow httpx, which scans them all.
_CONNECTIONS = 16
# Nomad answers 500 to much that is no fault of its own, so only its words tell these apart.
_EXISTS = "job already exists"
_INVALID = re.compile(r"errors? occurred|nonexistent (namespace|node pool)|validation", re.I)


class Nomad:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._http: httpx.AsyncClient | None = None
        self._turns = asyncio.Semaphore(_CONNECTIONS)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()
            self._http = None

    async def submit(
        self,
        job_id: str,
        argv: Sequence[str],
        *,
        node: str | None = None,
        prefer: Sequence[str] = (),
    ) -> bool:
        """False if that id is taken, whether its job runs or has ended. Nomad forgets in time.

        Nodes are given by id. Nomad expands `${...}` in `argv`.
        """
        job = specification(self.pool, job_id, argv, node, prefer)
        body = {"EnforceIndex": True, "JobModifyIndex": 0, "Job": job}
        response = await self._exchange("POST", "jobs", body)
        if response.is_error and _EXISTS in response.text:
            return False
        self._require_success(response)
        return True

    async def why_no_room(self, node: str | None = None) -> str | None:
        """Why a job would have to wait, were it submitted now."""
        shortfall = await self._plan(node)
        return shortfall.reason(self.pool) if shortfall else None

    async def why_waiting(self, job_id: str) -> str | None:
        """For a job that has no allocation. None if Nomad has not tried to place it."""
        evaluations = await self._list(Evaluation, f"{_job(job_id)}/evaluations")
        failed = [it for it in evaluations if TASK in it.shortfalls]
        latest = max(failed, key=lambda it: it.modify_index, default=None)
        return latest.shortfalls[TASK].reason(self.pool) if latest else None

    async def allocations(self, job_id: str) -> list[Allocation]:
        """Oldest first. None for a job that is unknown, or not placed yet."""
        found = await self._list(Allocation, f"{_job(job_id)}/allocations")
        return sorted(found, key=lambda it: it.create_index)

    async def live_allocations(self) -> list[Allocation]:
        """Of all Foundry's jobs, in one request."""
        live = 'ClientStatus != "complete" and ClientStatus != "failed" and ClientStatus != "lost"'
        wanted = f'JobID matches "^{JOB_PREFIX}" and {live}'
        return await self._list(Allocation, "allocations", filter=wanted, task_states="false")

    async def stop(self, job_id: str) -> None:
        """Frees the id too. Returns before the task has ended."""
        response = await self._exchange("DELETE", _job(job_id), purge="true")
        if response.status_code != 404:
            self._require_success(response)

    async def nodes(self) -> list[Node]:
        return await self._list(Node, "nodes", os="true")

    async def members(self) -> list[Node]:
        """The pool's own nodes, by name. One that takes no work cannot be held to constraints."""

        async def is_member(node: Node) -> bool:
            can_tell = self.pool.constraints and node.takes_work
            shortfall = await self._plan(node.id) if can_tell else None
            return not (shortfall and shortfall.unmet)

        nodes = [it for it in await self.nodes() if it.may_be_in(self.pool)]
        verdicts = await asyncio.gather(*map(is_member, nodes))
        return sorted(compress(nodes, verdicts), key=lambda it: it.name)

    @asynccontextmanager
    async def exec(self, allocation_id: str, argv: Sequence[str]) -> AsyncIterator[ExecSession]:
        """Runs a command beside that allocation's task, which must be running."""
        pool = self.pool
        query = {"namespace": pool.namespace, "task": TASK, "command": json.dumps(list(argv))}
        url = f"{pool.address}/v1/client/allocation/{allocation_id}/exec?{urlencode(query)}"
        tls: Json = {"ssl": self._tls} if pool.uses_tls else {}
        tls |= {"server_hostname": pool.tls_server_name} if pool.tls_server_name else {}
        try:
            socket = await connect(
                url.replace("http", "ws", 1),
                additional_headers=self._login(),
                proxy=None,
                compression=None,
                max_size=None,
                open_timeout=_TIMEOUT.read,
                ping_timeout=120,  # Nomad answers no ping while the command is slow to read.
                close_timeout=2,
                **tls,
            )
        except InvalidStatus as refusal:
            answer = refusal.response
            raise self._failure("alloc exec", answer.status_code, bytes(answer.body)) from None
        except (WebSocketException, OSError, EOFError) as error:
            raise self._without_response(error) from None
        try:
            yield ExecSession(socket, pool.address)
        finally:
            await socket.close()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return tls_of(self.pool)

    def _login(self) -> dict[str, str]:
        return {"X-Nomad-Token": token} if (token := token_of(self.pool)) else {}

    async def _plan(self, node: str | None) -> Shortfall | None:
        """A dry run of Nomad's scheduler."""
        job = specification(self.pool, f"{JOB_PREFIX}plan", ["true"], node)
        plan = await self._ask("POST", f"{_job(job['ID'])}/plan", {"Job": job})
        return self._parsed(Plan, plan).shortfalls.get(TASK)

    async def _list(self, shape: type[R], path: str, **query: str) -> list[R]:
        return [self._parsed(shape, it) for it in await self._ask("GET", path, **query) or []]

    async def _ask(self, method: str, path: str, body: Json | None = None, /, **query: str) -> Any:
        response = await self._exchange(method, path, body, **query)
        self._require_success(response)
        try:
            return response.json()
        except ValueError:
            raise self._not_nomad() from None

    async def _exchange(
        self, method: str, path: str, body: Json | None = None, /, **query: str
    ) -> httpx.Response:
        """Raises only if no response came."""
        # A proxy that the environment names is for the internet, and must not see the token.
        self._http = self._http or httpx.AsyncClient(
            verify=self._tls, timeout=_TIMEOUT, trust_env=False
        )
        try:
            async with self._turns:
                return await self._http.request(
                    method,
                    f"{self.pool.address}/v1/{path}",
                    json=body,
                    params={"namespace": self.pool.namespace, **query},
                    headers=self._login(),
                    extensions={"sni_hostname": self.pool.tls_server_name},
                )
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise self._without_response(error) from None

    def _without_response(self, error: Exception) -> ClusterError:
        address, said = self.pool.address, str(error)
        if "CERTIFICATE_VERIFY_FAILED" in said:
            fix = "Check the pool's ca_file and tls_server_name."
            return ClusterNotSetUp(f"{address} has a certificate that is not trusted", fix)
        if "_ALERT_" in said:
            fix = "Check the pool's cert_file and key_file."
            return ClusterNotSetUp(f"{address} wants a client certificate that it trusts", fix)
        if "WRONG_VERSION_NUMBER" in said:
            return ClusterNotSetUp(f"{address} does not speak TLS", "Turn TLS on in Nomad.")
        why = type(error).__name__
        if why in ("ReadError", "WriteError") and self.pool.uses_tls and not self.pool.cert_file:
            why = "it hung up, as if it wants a client certificate"  # Before its alert was read.
        return ClusterUnavailable(f"{address} cannot be reached ({why})")

    def _require_success(self, response: httpx.Response) -> None:
        if not response.is_success:
            asked = f"{response.request.method} {response.request.url.path}"
            raise self._failure(asked, response.status_code, response.content)

    def _failure(self, asked: str, status: int, content: bytes) -> ClusterError:
        address, said = self.pool.address, one_line(content[:2000].decode(errors="replace"), 200)
        if status in (401, 403):
            return denied(address, asked)
        if "HTTP request to an HTTPS server" in said:
            return ClusterNotSetUp(f"{address} speaks TLS", "Start its address with https://.")
        if status == 429 or (status >= 500 and not _INVALID.search(said)):
            return ClusterUnavailable(f"{address} answered HTTP {status}: {said}")
        return ClusterRefused(f"{address} refused {asked} with HTTP {status}: {said}")

    def _parsed(self, shape: type[R], value: object) -> R:
        try:
            return shape.model_validate(value)
        except ValidationError:
            raise self._not_nomad() from None

    def _not_nomad(self) -> ClusterError:
        fix = "Check the pool's address."
        return ClusterNotSetUp(f"{self.pool.address} does not answer as Nomad does", fix)


def _job(job_id: str) -> str:
    return f"job/{quote(job_id, safe='')}"
