"""The form of names.txt, in which a shape that many things share is written once.

A name is a row of words. `a b: c d` lists the names `a b c` and `a b d`, and `a e = a b` says
that whatever follows `a b` also follows `a e`.
"""

import textwrap
from collections import defaultdict

_WIDTH = 120
_WORTH_SHARING = 4


def parse(text):
    names = set()
    for line in text.splitlines():
        start, is_shared, earlier = line.partition(" = ")
        if is_shared:
            shape = [it.removeprefix(earlier) for it in names if it.startswith(f"{earlier} ")]
            assert shape, f"Nothing is listed above for `{line}`."
            names.update(start + rest for rest in shape)
        else:
            start, words = line.split(": ")
            names.update(f"{start} {word}" for word in words.split())
    return names


def render(names):
    written = {}

    def lines(start, rests):
        earlier = written.setdefault(frozenset(rests), start)
        if earlier != start and len(rests) >= _WORTH_SHARING:
            yield f"{start} = {earlier}\n"
            return
        ends = " ".join(rest for rest in rests if " " not in rest)
        room = max(_WIDTH - len(f"{start}: "), 1)
        for part in textwrap.wrap(ends, room, break_long_words=False, break_on_hyphens=False):
            yield f"{start}: {part}\n"
        below = defaultdict(list)
        for word, rest in (it.split(" ", 1) for it in rests if " " in it):
            below[word].append(rest)
        for word, further in below.items():
            yield from lines(f"{start} {word}".lstrip(), further)

    return "".join(lines("", sorted(names)))
