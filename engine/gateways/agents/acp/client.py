"""Foundry's end of a conversation with an Agent Client Protocol agent, as a program.

Its arguments are an `Order` and the agent's command. It reads the prompt and any messages on stdin,
prints the lines of `streams.acp`, and leaves stderr to the agent. It offers no files and no
terminal, so the agent works with its own tools, inside whatever confines it.
"""

import asyncio
import logging
import os
import sys
from asyncio.subprocess import Process
from collections.abc import Awaitable, Sequence
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from typing import BinaryIO, cast

import acp
from acp import RequestError, schema
from pydantic import ValidationError

from engine.gateways.agents.acp.failures import Failed, failure_of_error, failure_of_stop
from engine.gateways.agents.acp.inbox import Inbox
from engine.gateways.agents.acp.order import Order
from engine.gateways.agents.acp.pipes import Pipes
from engine.gateways.agents.acp.recorder import Recorder
from engine.gateways.agents.acp.servers import for_session
from engine.gateways.agents.request import AgentFailure, FailureKind
from engine.gateways.agents.streams.acp import Line, Opened
from engine.gateways.agents.streams.common import LINE_LIMIT
from stores.errors import NotFound

_Options = Sequence[schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean] | None

_GRACE_SECONDS = 5
_MOST_REMINDERS = 3
# Some agents take a refusal for the owner's wish to speak, and stop to listen.
_CARRY_ON = (
    "Foundry refused that, and will refuse it again. Carry on without it, and finish as you were"
    " asked to."
)


class Conversation:
    def __init__(self, order: Order, inbox: Inbox, recorder: Recorder, pipes: Pipes) -> None:
        self._order, self._inbox, self._recorder = order, inbox, recorder
        self._over_budget = recorder.spending.over_budget
        self._agent = acp.connect_to_agent(cast(acp.Client, recorder), pipes)
        self._can = schema.SessionCapabilities()
        self._can_load = self._takes_urls = False
        self._name = ""
        self._id = order.conversation or ""

    async def hold(self) -> None:
        order = self._order
        async with asyncio.timeout(order.patience):
            await self._greet()
            if order.job != "forget":
                await self._open()
        try:
            if order.job == "run":
                await self._work()
        finally:
            if not order.keep and self._can.delete:
                await self._delete()

    async def close(self) -> None:
        await self._agent.close()

    async def _greet(self) -> None:
        offer = schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
        reply = await self._agent.initialize(
            acp.PROTOCOL_VERSION,
            schema.ClientCapabilities(session=offer),
            schema.Implementation(name="foundry", version=version("foundry")),
        )
        if reply.protocol_version != acp.PROTOCOL_VERSION:
            raise Failed(
                FailureKind.PROTOCOL,
                f"The agent speaks version {reply.protocol_version} of the Agent Client Protocol,"
                f" and Foundry speaks version {acp.PROTOCOL_VERSION}.",
            )
        if able := reply.agent_capabilities:
            self._can = able.session_capabilities or self._can
            self._can_load = bool(able.load_session)
            self._takes_urls = bool(able.mcp_capabilities and able.mcp_capabilities.http)
        if info := reply.agent_info:
            self._name = f"{info.name} {info.version}"

    async def _open(self) -> None:
        order, options = self._order, await self._session()
        if order.model:
            options = await self._choose_model(options, order.model)
        effort = _option(options, "thought_level")
        if effort and order.effort in _values(effort) and order.effort != effort.current_value:
            await self._agent.set_config_option(effort.id, self._id, order.effort)
        model = _option(options, "model")
        self._recorder.spending.model = model.current_value if model else None
        opened = Opened(
            id=self._id,
            agent=self._name,
            model=self._recorder.spending.model,
            models=_values(model) if order.job == "examine" else (),
            can_resume=bool(self._can.resume or self._can_load),
            can_delete=self._can.delete is not None,
        )
        self._recorder.write(Line(type="session", session=opened))

    async def _session(self) -> _Options:
        directory = str(self._order.directory)
        servers = for_session(self._order.servers, self._takes_urls)
        if not self._id:
            new = await self._agent.new_session(directory, mcp_servers=servers)
            self._id = new.session_id
            return new.config_options
        if self._can.resume:
            resumed = await self._agent.resume_session(self._id, directory, mcp_servers=servers)
            return resumed.config_options
        if self._can_load:
            loaded = await self._agent.load_session(directory, self._id, mcp_servers=servers)
            return loaded.config_options
        raise Failed(FailureKind.FAULT, "The agent cannot resume a session.")

    async def _choose_model(self, options: _Options, model: str) -> _Options:
        option = _option(options, "model")
        if option is None:
            warning = f"The agent offers no choice of model, so it was not asked for {model}."
            self._recorder.write(Line(type="warning", text=warning))
            return options
        try:
            return (await self._agent.set_config_option(option.id, self._id, model)).config_options
        except RequestError:
            if model in _values(option):
                raise
            advice = "Correct its 'models' in agents.json."
            unknown = NotFound.among("model", model, _values(option), advice)
            raise Failed(FailureKind.UNKNOWN_MODEL, str(unknown)) from None

    async def _work(self) -> None:
        """The protocol has no way to speak during a turn, so each message begins a further one."""
        while messages := await self._inbox.take():
            for message in messages:
                self._recorder.write(Line(type="receipt", id=message.id))
            stop = await self._turn("\n\n".join(message.text for message in messages))
            for _ in range(_MOST_REMINDERS):
                if self._has_stopped_to_listen(stop):
                    stop = await self._turn(_CARRY_ON)
            if stop == "cancelled" and self._inbox.urgent.is_set():
                self._recorder.write(Line(type="info", text="Interrupted"))
                continue
            if failure := failure_of_stop(stop):
                raise Failed(failure.kind, failure.message)
            self._recorder.write(Line(type="end"))
            if self._over_budget.is_set():  # A message with no receipt waits for a later run.
                return

    def _has_stopped_to_listen(self, stop: str) -> bool:
        by_choice = stop in ("end_turn", "cancelled") and not self._inbox.urgent.is_set()
        return by_choice and self._recorder.ended_on_refusal and not self._over_budget.is_set()

    async def _turn(self, prompt: str) -> str:
        """Returns why it stopped. The cap, an urgent message and a missed refusal cancel it."""
        self._recorder.begin_turn()
        turn = asyncio.create_task(self._prompt(prompt))
        capped = asyncio.create_task(self._over_budget.wait())
        urgent = asyncio.create_task(self._inbox.urgent.wait())
        stuck = asyncio.create_task(self._recorder.missed_a_refusal.wait())
        try:
            await asyncio.wait([turn, capped, urgent, stuck], return_when=asyncio.FIRST_COMPLETED)
            if turn.done():
                return turn.result()
            await self._agent.cancel(self._id)
            await asyncio.wait([turn, capped], return_when=asyncio.FIRST_COMPLETED)
            stop = "cancelled"
            # It may have finished first. Some agents answer a cancellation with an error.
            with suppress(TimeoutError, RequestError):
                stop = await asyncio.wait_for(turn, _GRACE_SECONDS)
            if stop == "cancelled" and capped.done():
                raise Failed(FailureKind.BUDGET, "The agent spent what was left under the cap.")
            return stop
        finally:
            for task in (turn, capped, urgent, stuck):
                task.cancel()
            self._recorder.end_turn()

    async def _prompt(self, text: str) -> str:
        reply = await self._agent.prompt(self._id, [schema.TextContentBlock(text=text)])
        return reply.stop_reason

    async def _delete(self) -> None:
        """Keeps the session out of the owner's history. The run's outcome does not depend on it."""
        with suppress(RequestError, ConnectionError, TimeoutError, ValidationError):
            await asyncio.wait_for(self._agent.delete_session(self._id), _GRACE_SECONDS)


def _option(options: _Options, category: str) -> schema.SessionConfigOptionSelect | None:
    lists = (it for it in options or () if isinstance(it, schema.SessionConfigOptionSelect))
    return next((it for it in lists if category in (it.category, it.id)), None)


def _values(option: schema.SessionConfigOptionSelect | None) -> tuple[str, ...]:
    return tuple(
        choice.value
        for entry in (option.options if option else ())
        for choice in (
            entry.options if isinstance(entry, schema.SessionConfigSelectGroup) else [entry]
        )
    )


async def carry_out(order: Order, command: Sequence[str], given: BinaryIO, out: BinaryIO) -> bool:
    """Returns whether it succeeded. If not, the last line says why."""
    recorder, inbox = Recorder(order, out), Inbox(given, takes_messages=order.takes_messages)
    async with AsyncExitStack() as stack:
        started = acp.spawn_stdio_transport(
            *command, env=os.environ, cwd=order.directory, limit=LINE_LIMIT
        )
        try:
            reader, writer, process = await stack.enter_async_context(started)
        except OSError as error:
            recorder.write(_end(AgentFailure(FailureKind.FAULT, f"{command[0]}: {error.strerror}")))
            return False
        pipes = Pipes(reader, writer, process, recorder)
        conversation = Conversation(order, inbox, recorder, pipes)
        stack.push_async_callback(conversation.close)
        if bad_end := await _why_it_failed(conversation.hold(), order, pipes, process):
            recorder.write(bad_end)
    with suppress(TimeoutError):  # asyncio complains on stderr of a pipe that is left open.
        await asyncio.wait_for(reader.read(LINE_LIMIT), 1)
    return bad_end is None


async def _why_it_failed(
    talk: Awaitable[None], order: Order, pipes: Pipes, process: Process
) -> Line | None:
    try:
        await talk
        return None
    except Failed as failed:
        return _end(failed.failure)
    except RequestError as error:
        return _end(failure_of_error(error.code, str(error), error.data))
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"its {error.title} is not valid: {'.'.join(map(str, first['loc']))} {first['msg']}"
    except TimeoutError:
        fault = f"it opened no session in {order.patience:g} s"
    except ConnectionError:
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), 2)
        code = process.returncode
        if code is not None and not (pipes.stray and code == 0):
            gone = "The agent exited before it finished."
            return Line(type="end", is_error=True, text=gone, exit_code=code)
        fault = "it stopped answering" if code is None else "it exited"
    printed = f", and printed: {pipes.stray}" if pipes.stray else "."
    message = f"The agent does not keep to the Agent Client Protocol: {fault}{printed}"
    return _end(AgentFailure(FailureKind.PROTOCOL, message))


def _end(failure: AgentFailure) -> Line:
    return Line(type="end", is_error=True, failure=failure.kind, text=failure.message[:4000])


def main() -> None:
    # The SDK logs every update of a kind newer than itself, and would bury the agent's stderr.
    logging.disable()
    order, command = Order.model_validate_json(sys.argv[1]), sys.argv[2:]
    # Not sys.stdin, which Python would try to close while the inbox's thread still waits on it.
    given = os.fdopen(0, "rb", closefd=False)
    sys.exit(0 if asyncio.run(carry_out(order, command, given, sys.stdout.buffer)) else 1)
