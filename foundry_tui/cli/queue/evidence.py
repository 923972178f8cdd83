import tempfile
from dataclasses import asdict
from pathlib import Path

import click

from engine.control import Store
from engine.control.work import logs, queue, reading
from engine.control.work.logs import transcript
from engine.control.work.reading import Since
from foundry_tui import message_wording, wording
from foundry_tui.cli.base import Command, json_flag, one_of, with_store
from foundry_tui.cli.item_view import echo_gates
from foundry_tui.cli.output import Styled, bold, dim, echo, echo_json, indented, mark, warn
from stores.record import Json, Record
from stores.text import keep_end
from stores.work.items import Question
from stores.work.looks import Look
from stores.work.messages import Message
from stores.work.runs import GateResult
from stores.work.sessions import AgentSession

_LINE_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command(cls=Command)
@click.argument("item_id", metavar="ID")
@click.option("--attempt", type=click.IntRange(min=1), metavar="N", help="As that attempt left it.")
@click.option("--since", type=one_of(Since), metavar="WHEN", help="last-look or last-attempt.")
@json_flag
@with_store
async def diff(
    store: Store, item_id: str, attempt: int | None, since: str | None, as_json: bool
) -> None:
    """Show an item's change: so far, as preserved, or as it landed."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "change.diff")
        detail = await queue.detail(store, item_id)
        if (newer := detail.row.overtaken_by) and attempt is None:
            warn(f"this is earlier work. It went on as {newer.id}.")
        found = await reading.write(
            store, detail, path, attempt, since=Since(since) if since else None
        )
        await reading.note_look(store, detail.item.id, found.version)
        with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
            if as_json:
                echo_json({"diff": file.read()})
            elif not path.stat().st_size:
                echo("Nothing has changed since." if since else "It has changed nothing.", err=True)
            for line in file:
                heading = line.startswith(("diff --git", "+++ ", "--- "))
                colour = None if heading else _LINE_COLOURS.get(line[0])
                echo(Styled(line.removesuffix("\n").removesuffix("\r"), colour, bold=heading))


@click.command(cls=Command)
@click.argument("item_id", metavar="ID")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the item settles.")
@json_flag
@with_store
async def log(store: Store, item_id: str, follow: bool, as_json: bool) -> None:
    """Show what an item's agents said and did, and what its gates printed."""
    entries = logs.read_log(store, item_id, follow=follow)
    if as_json:
        echo_json([_as_json(entry) async for entry in entries])
        return
    empty = True
    async for entry in entries:
        empty = False
        _echo_entry(entry)
    if empty:
        echo("No agent or gate has run for it.", err=True)


def _as_json(entry: logs.Entry) -> Json:
    fields = entry.to_output() if isinstance(entry, Record) else asdict(entry)
    return {"type": type(entry).__name__, **fields}


def _echo_entry(entry: logs.Entry) -> None:
    match entry:
        case AgentSession():
            model = f" ({entry.model})" if entry.model else ""
            used = f"  {wording.cost(entry)}" if entry.ended_at else ""
            echo(bold(f"── {wording.stage(entry)} by {entry.provider}{model}"), dim(used))
        case GateResult():
            echo(bold("── gate  "), dim(entry.command))
            echo_gates([entry], whole=True)
        case Message():
            said = f"» {message_wording.speaker(entry)}: {entry.text}"
            echo(Styled(said, "magenta"), dim(f"  ({message_wording.status(entry)})"))
        case Look():
            said = ": ".join(filter(None, [message_wording.deed(entry), entry.text]))
            echo(Styled(f"◇ {said}", "yellow"), dim(f"  ({message_wording.occasion(entry)})"))
        case Question():
            echo(Styled(f"? It asked: {entry.text}", "magenta"))
        case transcript.AgentText(text):
            echo(text)
        case transcript.Thinking(text):
            echo(dim(text))
        case transcript.ToolCall():
            echo(Styled(f"▸ {entry.name}", "cyan"), f" {entry.summary}")
        case transcript.ToolResult() if entry.output.strip():
            shown = indented(keep_end(entry.output, 2000), 4)
            echo(Styled(shown, "red") if entry.is_error else dim(shown))
        case transcript.Notice(kind, text):
            echo(Styled(f"{kind}: {text}", "yellow"))
        case transcript.RunEnded(ok, text):
            echo(mark(ok), f" {text or 'finished'}")
