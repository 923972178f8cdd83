"""Reading `pnpm-lock.yaml`, which can be many megabytes.

The YAML library parses in Python, and its C extension refuses the unquoted addresses that pnpm
writes. So the bulk of the file, which says nothing that Foundry uses, is blanked out first.
"""

import re
from collections.abc import Iterator

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import YAMLError

from stores.formats import limits
from stores.record import Json

_CONTENT = re.compile(r"( *)[^\s#]")


def load(text: str) -> Json:
    """Without `snapshots`, and with only the keys of `packages`. Raises ValueError."""
    # pnpm puts a document about its own installation first.
    return _documents("\n".join(_lines_needed(text)))[-1]


def settings(text: str) -> Json:
    """Those of pnpm or Yarn, of which there may be none. Raises ValueError."""
    return next(filter(None, _documents(text) if text.strip() else []), {})


def _documents(text: str) -> list[Json]:
    yaml = YAML(typ="base", pure=True)  # Scalars stay text, so 1.10 is not the number 1.1.
    yaml.max_depth = limits.YAML_DEPTH + 1
    yaml.allow_duplicate_keys = True
    try:
        return list(yaml.load_all(text))
    except MaxDepthExceededError:
        raise limits.OverLimit(limits.nested_beyond(limits.YAML_DEPTH)) from None
    except YAMLError as error:
        raise ValueError(str(error)) from None


def _lines_needed(text: str) -> Iterator[str]:
    """The others are left empty, so that an error names the right line."""
    section, entry_indent = "", 0
    for line in text.split("\n"):
        indent = len(content[1]) if (content := _CONTENT.match(line)) else None
        if indent == 0:
            section, entry_indent = line.rstrip(), 0
        elif indent:
            entry_indent = entry_indent or indent
        is_bulk = section == "snapshots:" or (section == "packages:" and indent != entry_indent)
        yield "" if indent and is_bulk else line
