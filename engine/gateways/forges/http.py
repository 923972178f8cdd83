"""Reaching a forge's API over HTTP, with a token from Foundry's environment."""

import asyncio
import ssl
from collections.abc import Mapping
from functools import cache

import httpx

from engine.gateways.forges.api import Api, Response, token_in
from engine.gateways.forges.errors import ForgeError, ForgeUnavailable, NotSetUp
from stores.formats import limits
from stores.record import Json

_SILENCE_SECONDS, _TIMEOUT_SECONDS = 30, 120


class HttpApi(Api):
    def __init__(
        self, site: str, root: str, token_variable: str, page_size: Mapping[str, int]
    ) -> None:
        """`site` is the forge's address, and `root` the path of its API, such as `api/v1`."""
        fix = f"Put an access token in {token_variable}, where Foundry's engine runs."
        super().__init__(site, page_size, fix)
        self._root, self._token_variable = f"{site}/{root}", token_variable

    async def _exchange(self, method: str, target: str, body: Json | None) -> Response:
        """The library's own words are left out of errors, since they may quote a header."""
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                return await self._request(method, f"{self._root}/{target}", body)
        except (TimeoutError, httpx.HTTPError, httpx.InvalidURL) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                fix = "Name its authority's certificate in SSL_CERT_FILE."
                raise NotSetUp(f"{self.site} has an untrusted certificate", fix) from None
            why = type(error).__name__
            raise ForgeUnavailable(f"{self.site} cannot be reached ({why})") from None

    async def _request(self, method: str, url: str, body: Json | None) -> Response:
        token = token_in(self._token_variable, self._login_fix)
        # httpx drops this header on a redirect to another host, as it would not a forge's own.
        headers = {"Authorization": f"Bearer {token}", "User-Agent": "foundry"}
        trusted = await asyncio.to_thread(_certificates)
        async with (
            httpx.AsyncClient(verify=trusted, timeout=_SILENCE_SECONDS, headers=headers) as client,
            # A redirected POST would become a GET, and seem to have worked.
            client.stream(method, url, json=body, follow_redirects=method == "GET") as response,
        ):
            content = bytearray()
            async for piece in response.aiter_bytes():
                content += piece
                if len(content) > limits.BULK:
                    raise ForgeError(f"{self.site} sent more than {limits.in_words(limits.BULK)}.")
        return Response(response.status_code, dict(response.headers), bytes(content))


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
