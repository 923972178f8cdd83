"""`tool` nodes. The command is never a template, so a value can only reach it as text."""

from pathlib import Path

from engine.formations.workflows.language.definition import Tool
from engine.formations.workflows.language.templates import render
from engine.formations.workflows.nodes.visit import NodeFailed, Result, Visit
from engine.gateways.gates import bounded_view
from stores.files import last_text

_MOST_OUTPUT = 64 * 1024
_LONGEST_VALUE = 120 * 1024  # Linux starts no program with a variable of 128 KiB.


async def run_tool_node(visit: Visit, node: Tool) -> Result:
    space, step = visit.space, visit.step
    values = {name: _passable(name, render(text, visit.scope)) for name, text in node.env.items()}
    timeout = node.timeout or space.project.timeout
    await step.say(f"{visit.path}: {node.command}")
    finished = await space.shell.run(f"tool{visit.label}", node.command, timeout, env=values)
    output = {
        "ok": finished.ok,
        "exit_code": -1 if finished.exit.code is None else finished.exit.code,
        "stdout": _printed(finished.stdout),
        "stderr": _printed(finished.stderr),
    }
    log = bounded_view(finished)
    last_line = "" if finished.ok or finished.exit.code is None else log.rpartition("\n")[2]
    summary = ": ".join(filter(None, [finished.how_it_ended, last_line]))
    asked = f"Run `{node.command}`, and keep what it changes, if anything." if visit.edits else ""
    return Result(output, summary, log, asked=asked)


def _printed(path: Path) -> str:
    return last_text(path, _MOST_OUTPUT).rstrip("\r\n")


def _passable(name: str, value: str) -> str:
    if "\0" in value:
        raise NodeFailed(f"{name} holds a NUL, which no environment variable can")
    if len(value.encode()) > _LONGEST_VALUE:
        raise NodeFailed(f"{name} is over {_LONGEST_VALUE // 1024} KiB, too long to pass")
    return value
