"""A workflow as a Mermaid flowchart."""

import re

from engine.formations.workflows.language.definition import Workflow
from stores.text import one_line

_SHAPES = {
    "judge": "{{%s}}",
    "human": "[/%s/]",
    "fan_out": "[/%s\\]",
    "workflow": "[[%s]]",
    "router": "{%s}",
    "wait": "([%s])",
}


def mermaid(workflow: Workflow) -> str:
    # Ids are prefixed, because a node may be called `end` or `class`, and numbered if need be.
    ids = {name: name for name in workflow.ends} | {
        name: f"n_{name}" if name.isascii() and name.isidentifier() else f"n{number}"
        for number, name in enumerate(workflow.nodes)
    }
    lines = ["start((start))"]
    for name, node in workflow.nodes.items():
        lines.append(ids[name] + _SHAPES.get(node.type, "[%s]") % _label(f"{name}: {node.type}"))
    lines += [
        f"{end}([{end}])" for end in workflow.ends if any(e.to == end for e in workflow.edges)
    ]
    lines.append(f"start --> {ids[workflow.start]}")
    for name, fan_out in workflow.fan_outs.items():
        label = _label(f"for each, {fan_out.join}" if fan_out.each else fan_out.join)
        lines += [f"{ids[name]} -.->|{label}| {ids[member]}" for member in fan_out.members]
    for edge in workflow.edges:
        said = ", ".join(
            filter(None, [edge.when or edge.about, (edge.max and f"max {edge.max}") or None])
        )
        arrow = f"-->|{_label(said)}|" if said else "-->"
        lines.append(f"{ids[edge.source]} {arrow} {ids[edge.to]}")
    return "\n    ".join(["flowchart TD", *lines])


def _label(text: str) -> str:
    escaped = re.sub(r'["#<>&|`%;\\$]', lambda found: f"#{ord(found[0])};", one_line(text, 120))
    return f'"{escaped}"'
