"""Writing workflow files."""

import json
import re
from itertools import pairwise
from pathlib import Path


def tool(command, **more):
    return {"type": "tool", "command": command, **more}


def edge(source, to, **more):
    return {"from": source, "to": to, **more}


def declare(home, nodes, edges=None, name="flow", **heading):
    """Without `edges`, the nodes that are not branches run in order, and then it is done."""
    branches = {b for it in nodes.values() for b in (*it.get("branches", ()), it.get("each"))}
    walked = [node for node in nodes if node not in branches]
    edges = edges or [edge(*pair) for pair in pairwise([*walked, "done"])]
    document = {"name": name, "start": walked[0], "nodes": nodes, "edges": edges, **heading}
    home.workflows.mkdir(parents=True, exist_ok=True)
    path = home.workflows / f"{name}.yaml"
    path.write_text(json.dumps(document, indent=1))
    return path


class Tally:
    """Which commands have run, in order."""

    def __init__(self, world):
        self.path = world.root / "tally"
        self.path.touch()

    def tool(self, name, then="true", **more):
        return tool(f"echo {name} >> {self.path}; {then}", **more)

    @property
    def ran(self):
        return self.path.read_text().split()


def examples_in(page, language="yaml"):
    """The code blocks of a page of the docs."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def install_example(home, text):
    """Returns its name."""
    name = re.match(r"name: (\S+)", text)[1]
    home.workflows.mkdir(parents=True, exist_ok=True)
    (home.workflows / f"{name}.yaml").write_text(text)
    return name
