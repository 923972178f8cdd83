"""A gRPC client made from the field numbers in rust_wire.txt. It imports nothing of Foundry's.

Run as a program, it makes one call and prints its status: `rust_client.py ADDRESS CALL`.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    name: f"TYPE_{name.upper()}" for name in ("string", "bool", "int32", "uint32", "uint64")
}


class Field(NamedTuple):
    name: str
    kind: str
    label: str


def _read_table():
    calls, messages = {}, {}
    for line in Path(__file__).with_name("rust_wire.txt").read_text().splitlines():
        match line.split():
            case [] | ["#", *_]:
                pass
            case ["calls", *names]:
                calls |= {name: (f"{name}Request", f"{name}Response") for name in names}
            case ["call", name, request, reply]:
                calls[name] = request, reply
            case [name, *fields]:
                messages[name] = dict(map(_numbered, fields))
    return calls, messages


def _numbered(word):
    number, name, kind = [*word.lstrip("*?").split(":"), "string"][:3]
    return int(number), Field(name, kind, word[0].strip("0123456789"))


def _classes():
    """As proto2, where any field can be told from one that is absent."""
    file = descriptor_pb2.FileDescriptorProto(name="client.proto", package="client")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field in fields.items():
            label = _Field.LABEL_REPEATED if field.label == "*" else _Field.LABEL_OPTIONAL
            scalar = _SCALARS.get("int32" if field.kind == "enum" else field.kind)
            kind = {"type": scalar} if scalar else {"type_name": f".client.{field.kind}"}
            message.field.add(name=field.name, number=number, label=label, **kind)
    added = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(it)
        for name, it in added.message_types_by_name.items()
    }


CALLS, MESSAGES = _read_table()
_CLASSES = _classes()


class Client:
    """`client.GetPacing()` makes that call. `made` has those that were answered without a fault."""

    def __init__(self, address, token=None, root=None, options=()):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1), *options]
        self.channel = (
            grpc.secure_channel(address, grpc.ssl_channel_credentials(root), options)
            if root
            else grpc.insecure_channel(address, options)
        )
        self.made = set()
        self._metadata = [("authorization", f"Bearer {token}")] if token else []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def __getattr__(self, name):
        request, reply = (_CLASSES[it] for it in CALLS[name])
        kind = self.channel.unary_stream if name == "Watch" else self.channel.unary_unary
        method = kind(f"/foundry.Foundry/{name}", request.SerializeToString, reply.FromString)

        def call(**fields):
            answer = method(request(**fields), metadata=self._metadata)
            if name == "Watch":
                answer.initial_metadata()  # As the Rust CLI waits for it, before it emits.
            self.made.add(name)
            return answer

        return call

    def status(self, call, /, **fields):
        try:
            answer = getattr(self, call)(**fields)
        except grpc.RpcError as error:
            return error.code().name
        if call == "Watch":
            answer.cancel()
        return "OK"


if __name__ == "__main__":
    with Client(sys.argv[1]) as client:
        print(client.status(sys.argv[2]))
