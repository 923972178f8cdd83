"""The registry's values that say which forge hosts a project, and how to log in to it."""

import re
from typing import Annotated, Literal, TypeAlias
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator

from stores.settings.document import unless_blank
from stores.settings.forge_kind import ForgeKind as ForgeKind

_TOKEN_PREFIXES = ("ghp_", "gho_", "ghs_", "ghu_", "github_pat_")


def _kind(value: object) -> object:
    if not isinstance(value, str):
        return value
    name = value.strip().lower()
    return ForgeKind.GITEA if name == "forgejo" else name or None


def _site(address: str | None) -> str | None:
    """The address is not quoted back, since it may hold a password."""
    if address is None:
        return None
    parts = urlsplit(address if "://" in address else f"https://{address}")
    if "@" in parts.netloc:
        raise ValueError("must hold no login; name the token's variable in forge_token_env")
    is_site = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?", parts.netloc)
    if parts.scheme not in ("http", "https") or not is_site or re.search(r"[\s?#]", address):
        raise ValueError("must be the forge's own address, such as https://git.example.com")
    path = re.sub(r"(/api/v\d)?/*$", "", parts.path, count=1)
    return f"{parts.scheme}://{parts.netloc.lower()}{path}"


def _variable(name: str | None) -> str | None:
    if name is None:
        return None
    name = name.removeprefix("$")
    is_token = name.startswith(_TOKEN_PREFIXES) or re.fullmatch(r"[\da-f]{40}", name)
    if is_token or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError("must be the name of a variable, such as WORK_TOKEN, and not the token")
    return name


def _merge_method(value: object) -> object:
    name = value.strip().lower() if isinstance(value, str) else value
    return None if name in ("", "off", False) else name


AutoMerge: TypeAlias = Annotated[
    Literal["merge", "squash", "rebase"] | None, BeforeValidator(_merge_method)
]
Kind: TypeAlias = Annotated[ForgeKind | None, BeforeValidator(_kind)]
Site: TypeAlias = Annotated[str | None, BeforeValidator(unless_blank), AfterValidator(_site)]
Variable: TypeAlias = Annotated[
    str | None, BeforeValidator(unless_blank), AfterValidator(_variable)
]
