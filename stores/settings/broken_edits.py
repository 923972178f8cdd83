"""Telling whether an edit that broke a settings file may have been meant to tighten a limit.

If so, the last good value allows more than the owner wants, and is not safe to go on with. The
text cannot be parsed, so it is read as bare words: one that resembles the name of a limit, and the
word after it. Any doubt counts as tightening.
"""

import json
import re
from collections import Counter
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

_Setting: TypeAlias = tuple[str, str | float]

_CAPS = ("max_running", "max_usd_per_day", "max_usd_per_item")
_PRICES = ("input", "output", "cache_read", "cache_write_5m", "cache_write_1h")
_PERMISSIONS: set[_Setting] = {
    *((name, "true") for name in ("push", "iterate", "maintain", "release", "confined")),
    *(("sandbox", "false"), ("gate_network", "true")),
}
"""Off unless they are written, so that removing one tightens."""
_WIDEST = _PERMISSIONS | {
    *((name, "null") for name in (*_CAPS, "skip")),
    *(("landing", "auto"), ("network", "true"), ("skip", "false")),
    *(("gate_sandbox", "false"), ("gate_image", "null")),
}
_LIMITS = sorted({*_PRICES, *(name for name, _ in _WIDEST)})
_WORD = re.compile(r"[\w./-]+")
_PASSED = re.compile(r'"(?:pass_env|gate_env|gate_read|gate_write)": \[([^]]*)')
_FEWEST_WORDS = 3
"""With fewer it has been emptied or overwritten, and what it lacks means nothing."""


@lru_cache(maxsize=16)
def may_tighten(good: bytes, broken: bytes) -> bool:
    """`good` is as Foundry writes it, with the defaults spelt out."""
    words = _WORD.findall(broken.decode(json.detect_encoding(broken), "replace").lower())
    known = good.decode().lower()
    before, after = _settings(_WORD.findall(known)), _settings(words)
    if not all(_is_no_tighter(setting, before) for setting in after - before):
        return True
    passed = set(_WORD.findall(" ".join(_PASSED.findall(known))))
    withdrawn = _PERMISSIONS.intersection(before - after) or passed.difference(words)
    return bool(withdrawn) and len(words) >= _FEWEST_WORDS


def _settings(words: list[str]) -> Counter[_Setting]:
    names = {word: _limit_named(word) for word in set(words)}
    return Counter(
        (name, _value(value)) for word, value in pairwise([*words, ""]) if (name := names[word])
    )


def _limit_named(word: str) -> str | None:
    nearest = get_close_matches(word, _LIMITS, n=1, cutoff=0.75)
    return nearest[0] if nearest else word if "usd" in word else None


def _value(word: str) -> str | float:
    with suppress(ValueError):
        return float(word)
    return word


def _is_no_tighter(setting: _Setting, before: Counter[_Setting]) -> bool:
    name, value = setting
    if name in _CAPS and isinstance(value, float):
        return any(key == name and isinstance(old, float) and old <= value for key, old in before)
    return setting in _WIDEST
