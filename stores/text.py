"""Shaping text that came from users, agents and git so that it can be stored."""

import hashlib
import os
import re
import unicodedata

_STYLING = re.compile(r"\x1b(?:\[[\d;:?]*[A-Za-z]|\(B|\][^\a\x1b\n]*(?:\a|\x1b\\))|\r")


def storable(text: str) -> str:
    """Replace what UTF-8 cannot hold: the lone surrogates left by undecodable bytes."""
    return text.encode(errors="replace").decode()


def unstyled(text: str) -> str:
    """Without a terminal's colours, cursor movements and links."""
    return _STYLING.sub("", text)


def one_line(text: str, limit: int = 600) -> str:
    return shorten(" ".join(storable(text).split()), limit)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def keep_end(text: str, limit: int) -> str:
    return text if len(text) <= limit else "…" + text[-(limit - 1) :].lstrip()


def slug(text: str, fallback: str, limit: int = 40) -> str:
    """A name that is safe as a file name and as part of a git ref."""
    plain = unicodedata.normalize("NFKD", text[:400]).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", plain.lower()).strip("-")[:limit].rstrip("-") or fallback


def digest(text: str) -> str:
    """Sixteen hex digits that stand for the text in a file or variable name."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def dollars(amount: float) -> str:
    """Never rounds a real cost down to nothing."""
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"
