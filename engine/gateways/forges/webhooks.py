"""Telling that a delivery is from a forge, and of which repository. Nothing else in it is read."""

import hmac
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import parse_qs

from stores.formats import limits

_SIGNATURES = ("x-hub-signature-256", "x-gitea-signature", "x-forgejo-signature")
_NAMES = (("repository", "full_name"), ("project", "path_with_namespace"))


def is_signed(headers: Mapping[str, bytes], body: bytes, secret: bytes) -> bool:
    """GitLab signs nothing, and sends the secret itself."""
    token = headers.get("x-gitlab-token", b"")
    return has_signature(headers, body, secret) or hmac.compare_digest(token, secret)


def has_signature(headers: Mapping[str, bytes], body: bytes, secret: bytes) -> bool:
    signature = hmac.new(secret, body, "sha256").hexdigest().encode()
    offered = (headers.get(name, b"").removeprefix(b"sha256=") for name in _SIGNATURES)
    return any(hmac.compare_digest(given, signature) for given in offered)


def repository_in(body: bytes) -> str | None:
    """The body is JSON, or a form with that JSON as its `payload`."""
    for holder, key in _NAMES:
        with suppress(ValueError, LookupError, TypeError):
            is_form = body.startswith(b"payload=")
            text = parse_qs(body.decode())["payload"][0] if is_form else body
            return str(limits.load_json(text)[holder][key])
    return None
