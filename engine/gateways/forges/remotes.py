"""Which forge a remote's address leads to."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote, urlsplit

from engine.gateways.ssh import host_behind
from stores.settings.forges import ForgeKind

_SCP_LIKE = re.compile(r"(?:[^/@]*@)?([\w.-]{2,}):(?!//)(.+)")
_ONLY_FOR_SSH = re.compile(r"^(alt)?ssh\.(?=git(hub|lab)\.com$)")
_BY_NAME = {
    ForgeKind.GITLAB: r"(^|[.-])gitlab[.-]",
    ForgeKind.GITEA: r"(^|[.-])(gitea|forgejo)[.-]|^codeberg\.org$",
    ForgeKind.GITHUB: r"(^|[.-])(github|ghe)[.-]",
}
_SECONDS = 3


@dataclass(frozen=True)
class HostedAt:
    site: str
    """Such as `https://git.example.com`, with no login."""
    path: str

    @property
    def host(self) -> str:
        return urlsplit(self.site).hostname or ""

    @property
    def kind_by_name(self) -> ForgeKind | None:
        return next((kind for kind, name in _BY_NAME.items() if re.search(name, self.host)), None)

    def on(self, kind: ForgeKind, site: str | None = None) -> "HostedAt":
        """With the repository's own name as its path. Only GitLab's can have more than two parts.

        `site` is the forge's address, if that is known. It may end in a folder.
        """
        if site:
            folder = urlsplit(site).path.strip("/")
            return HostedAt(site, self.path.removeprefix(f"{folder}/"))
        *folders, owner, name = self.path.split("/")
        if kind is ForgeKind.GITLAB:
            return self
        return replace(self, site="/".join([self.site, *folders]), path=f"{owner}/{name}")


async def hosted_at(address: str) -> HostedAt | None:
    """None for a folder, or anything else that no forge would serve."""
    if scp := _SCP_LIKE.fullmatch(address):
        address = f"ssh://{scp[1]}/{scp[2]}"
    try:
        parts = urlsplit(address)
    except ValueError:
        return None
    path = unquote(parts.path).strip("/").removesuffix(".git")
    if not parts.hostname or "/" not in path or parts.scheme == "file":
        return None
    if parts.scheme in ("http", "https"):
        return HostedAt(f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}", path)
    host = await asyncio.to_thread(host_behind, parts.hostname)
    return HostedAt(f"https://{_ONLY_FOR_SSH.sub('', host)}", path)


async def kind_of(hosted: HostedAt) -> ForgeKind | None:
    """If the host's name does not say, the host is asked, with no token."""
    return hosted.kind_by_name or await _asked(hosted)


async def _asked(hosted: HostedAt) -> ForgeKind | None:
    import httpx  # Slow to import.

    async def says(kind: ForgeKind, path: str, sign: str) -> ForgeKind | None:
        with suppress(httpx.HTTPError, httpx.InvalidURL, UnicodeError, TimeoutError):
            url = f"{hosted.on(kind).site}/api/{path}"
            async with asyncio.timeout(_SECONDS), client.stream("GET", url) as reply:
                start = await anext(reply.aiter_text(), "")
                return kind if re.search(sign, f"{list(reply.headers)}\n{start}") else None
        return None

    async with await asyncio.to_thread(httpx.AsyncClient) as client:
        answers = await asyncio.gather(
            says(ForgeKind.GITEA, "v1/version", r'\n\{"version":|"Only signed in user'),
            says(ForgeKind.GITLAB, "v4/version", r'x-gitlab-|\n\{"message": ?"401 Unauthorized"'),
            says(ForgeKind.GITHUB, "v3/meta", r"x-github-"),
        )
    return next(filter(None, answers), None)
