"""`foundry.Foundry` for grpcio: who may make each call, and the status of each fault."""

import asyncio
import hmac
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from importlib.resources import files
from typing import Any, TypeAlias

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError, Message
from grpc import StatusCode

from engine.control.activity import feed
from engine.control.owner import Caller, asking_as, require_owner
from foundry_tui.rpc import activity, campaigns, initiatives, settings, work
from foundry_tui.rpc.calls import Call, Method, Request, WorkFailed
from stores import errors
from stores.disk import api_keys
from stores.record import Json

Context: TypeAlias = "grpc.aio.ServicerContext[bytes, bytes]"

METHODS: dict[str, Method] = {
    name: method
    for area in (activity, settings, work, campaigns, initiatives)
    for name, method in area.METHODS.items()
}
UNIMPLEMENTED = {
    "RecoverCampaign": "No campaign waits on a recovery here. Call ResumeCampaign.",
    "RecoverInitiative": "No initiative waits on a recovery here. Call AdvanceInitiative.",
    "RecordInitiativeStatus": "An initiative keeps no status notes here. Call AddFinding.",
}
ONLY_READS = "This server only reads. Start `foundry headless` with --allow-control."
_STATUSES = (
    (errors.NotPermitted, StatusCode.PERMISSION_DENIED),
    (errors.NameTaken, StatusCode.ALREADY_EXISTS),
    (errors.InvalidInput, StatusCode.INVALID_ARGUMENT),
    (errors.NotFound, StatusCode.NOT_FOUND),
    ((errors.StoreError, errors.SchemaError, WorkFailed, OSError), StatusCode.INTERNAL),
    (errors.FoundryError, StatusCode.FAILED_PRECONDITION),
)
# A status travels in a header, at up to three times its size, and clients refuse one over 8 KiB.
_LONGEST_STATUS = 2000

[_FILE] = descriptor_pb2.FileDescriptorSet.FromString(
    files(__package__).joinpath("foundry.binpb").read_bytes()
).file
SERVICE = (
    descriptor_pool.Default()
    .AddSerializedFile(_FILE.SerializeToString())
    .services_by_name["Foundry"]
)
_log = logging.getLogger("engine.grpc")


class Service:
    def __init__(self, call: Call, allow_control: bool, caller_at: Callable[[str], Caller]) -> None:
        self._call = call
        self._allow_control = allow_control
        self._caller_at = caller_at

    def handlers(self) -> grpc.GenericRpcHandler:
        """They take and give bytes, so that a bad request gets a status and no traceback."""
        by_name = {method.name: self._handler(method) for method in SERVICE.methods}
        return grpc.method_handlers_generic_handler(SERVICE.full_name, by_name)

    def _handler(self, method: MethodDescriptor) -> "grpc.RpcMethodHandler[Any, Any]":
        async def unary(content: bytes, context: Context) -> bytes:
            if instead := UNIMPLEMENTED.get(method.name):
                await context.abort(StatusCode.UNIMPLEMENTED, instead)
            async with _statuses(method, context):
                fields = await self._answer(method.name, _request(method, content), context)
                # The engine shares this event loop, and a whole ledger takes a while to write out.
                return await asyncio.to_thread(_reply, method, fields)

        async def watch(content: bytes, context: Context) -> None:
            async with _statuses(method, context):
                asked, now = _request(method, content), await feed.latest_seq(self._call.store)
                # A client waits for this before it emits, so it must not wait for an event.
                await context.send_initial_metadata(())
                async with aclosing(activity.watch(self._call, asked, now)) as events:
                    async for fields in events:
                        await context.write(_reply(method, fields))

        if method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(watch)
        return grpc.unary_unary_rpc_method_handler(unary)

    async def _answer(self, name: str, asked: Request, context: Context) -> Json:
        method = METHODS[name]
        with asking_as(self._caller_at(context.peer())):
            if method.is_control:
                if not self._allow_control:
                    raise errors.NotPermitted(ONLY_READS)
                await require_owner(self._call.store)
            return await method.handle(self._call, asked)


class RequireToken(grpc.aio.ServerInterceptor):
    """Of every call, reflection and health included."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        given = dict(handler_call_details.invocation_metadata or ()).get("authorization", "")
        scheme, _, token = str(given).partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), self._token):
            return await continuation(handler_call_details)

        async def refuse(_requests: object, context: Context) -> None:
            await context.abort(StatusCode.UNAUTHENTICATED, "Send `authorization: Bearer TOKEN`.")

        return grpc.stream_stream_rpc_method_handler(refuse)


def _request(method: MethodDescriptor, content: bytes) -> Message:
    try:
        return message_factory.GetMessageClass(method.input_type).FromString(content)
    except DecodeError:
        raise errors.InvalidInput(f"The request is no {method.input_type.name}.") from None


def _reply(method: MethodDescriptor, fields: Json) -> bytes:
    message = message_factory.GetMessageClass(method.output_type)()
    return json_format.ParseDict(fields, message, ignore_unknown_fields=True).SerializeToString()


@asynccontextmanager
async def _statuses(method: MethodDescriptor, context: Context) -> AsyncIterator[None]:
    try:
        yield
    except grpc.aio.BaseError:  # The client has gone.
        raise
    except Exception as error:
        code = next((code for kind, code in _STATUSES if isinstance(error, kind)), None)
        said = api_keys.masked(str(error) if code else f"{type(error).__name__}: {error}")
        if code is None:
            _log.warning("gRPC call %s failed, which is a bug: %s", method.name, said)
        fitted = said.encode(errors="replace")[:_LONGEST_STATUS].decode(errors="ignore")
        await context.abort(code or StatusCode.INTERNAL, fitted)
