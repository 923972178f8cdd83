"""foundry.proto against the Rust daemon's wire format, and against what is made from it."""

from pathlib import Path

from google.protobuf import descriptor_pb2
from grpc_tools import protoc

from foundry_tui.rpc import service
from tests.support.rust_client import CALLS, MESSAGES, Field

FOLDER = Path(service.__file__).parent
[FILE] = descriptor_pb2.FileDescriptorSet.FromString((FOLDER / "foundry.binpb").read_bytes()).file


def test_the_compiled_file_is_current(tmp_path):
    compiled = tmp_path / "foundry.binpb"

    assert protoc.main(["protoc", f"-I{FOLDER}", f"-o{compiled}", "foundry.proto"]) == 0

    made = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes())
    assert list(made.file) == [FILE], "Run `make reference`."


def test_every_call_is_there_and_is_answered():
    ours = {it.name: (it.input_type.name, it.output_type.name) for it in service.SERVICE.methods}

    assert ours == CALLS
    assert {"Watch", *service.METHODS, *service.UNIMPLEMENTED} == CALLS.keys()


def as_noted(field):
    kind = field.Type.Name(field.type).removeprefix("TYPE_").lower()
    label = "*" if field.label == field.LABEL_REPEATED else "?" * field.proto3_optional
    return Field(field.name, field.type_name.split(".")[-1] if kind == "message" else kind, label)


def test_every_field_has_its_number_and_type_or_is_reserved():
    for message in FILE.message_type:
        reserved = {n for it in message.reserved_range for n in range(it.start, it.end)}
        theirs = {n: field for n, field in MESSAGES[message.name].items() if n not in reserved}
        assert {it.number: as_noted(it) for it in message.field} == theirs, message.name
        assert not (reserved and message.name.endswith("Request"))


def test_the_page_names_every_call():
    page = (FOLDER.parents[1] / "docs/grpc.md").read_text()

    assert [name for name in CALLS if f"`{name}`" not in page] == []
