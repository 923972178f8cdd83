"""The examples on a page of the docs."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def commands(page):
    """Each as the words after `foundry`."""
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [words[1:] for line in lines if (words := shlex.split(line, comments=True))]
