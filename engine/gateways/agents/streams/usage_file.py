"""What a program that is an agent says it has spent. A cost counts, or its fault is told."""

import json
from pathlib import Path

from engine.gateways.agents.streams.common import Count, Dollars, Lenient
from stores.errors import SettingsError
from stores.formats import limits
from stores.settings.document import parse_json
from stores.text import one_line
from stores.work.sessions import Usage

_WHERE = "its usage file"


class _Report(Lenient):
    cost_usd: Dollars | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None


def read_usage(path: Path) -> tuple[Usage | None, str | None]:
    """What can be counted, and why there is no cost if one seems to have been meant."""
    if not path.is_file():
        return None, None
    try:
        with path.open("rb") as file:
            content = limits.read_stream(file, limits.DOCUMENT, _WHERE)
        written = parse_json(content.decode(json.detect_encoding(content), "replace"), _WHERE)
    except SettingsError as error:
        return None, one_line(str(error))
    except OSError as error:
        return None, f"{_WHERE}: {error.strerror}"
    if not isinstance(written, dict):
        return None, f"{_WHERE}: should be an object"
    given = {
        key.strip().lower(): str(value).strip().removeprefix("$")  # As text, true is no number.
        for key, value in written.items()
        if value is not None
    }
    counts = _Report.model_validate(given).model_dump(exclude_none=True)
    usage = Usage(**counts) if counts else None
    if "cost_usd" in counts:
        return usage, None
    if "cost_usd" in given:
        return usage, f"{_WHERE}: cost_usd '{one_line(given['cost_usd'], 40)}' is not an amount"
    misnamed = any("cost" in key or "usd" in key for key in given) or (given and not counts)
    return usage, f"{_WHERE} has no cost_usd" if misnamed else None
