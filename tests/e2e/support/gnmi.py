"""A gNMI device on Google's gRPC and protobuf, which sends what a test tells it to."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, text_format

from support import free_port
from support.tls import Certificates

# Each field is name:number:type. A * after the type repeats it, and a ? sends it even if it is zero.
MESSAGES = {
    "Request": "subscribe:1:List poll:3:Empty extension:5:Extension*",
    "List": "prefix:1:Path subscription:2:Item* qos:4:Number mode:5:int32 use_models:7:Model* encoding:8:int32 "
    "updates_only:9:bool",
    "Item": "path:1:Path mode:2:int32 sample_interval:3:uint64 suppress_redundant:4:bool heartbeat_interval:5:uint64",
    "Response": "update:1:Notification sync_response:3:bool? error:4:Error extension:5:Extension*",
    "Notification": "timestamp:1:int64 prefix:2:Path update:4:Update* delete:5:Path* atomic:6:bool",
    "Update": "path:1:Path value:2:OldValue val:3:Typed duplicates:4:uint32",
    "Path": "element:1:string* origin:2:string elem:3:Elem* target:4:string",
    "Elem": "name:1:string key:2:Elem.KeyEntry*",
    "Typed": "string_val:1:string? int_val:2:int64? uint_val:3:uint64? bool_val:4:bool? bytes_val:5:bytes? "
    "float_val:6:float? decimal_val:7:Decimal leaflist_val:8:LeafList any_val:9:Any json_val:10:bytes? "
    "json_ietf_val:11:bytes? ascii_val:12:string? proto_bytes:13:bytes? double_val:14:double?",
    "Decimal": "digits:1:int64 precision:2:uint32",
    "LeafList": "element:1:Typed*",
    "Any": "type_url:1:string value:2:bytes",
    "OldValue": "value:1:bytes type:2:int32",
    "Error": "code:1:uint32 message:2:string",
    "Extension": "registered_ext:1:Registered history:3:History depth:5:Number",
    "Registered": "id:1:int32 msg:2:bytes",
    "History": "snapshot_time:1:int64 range:2:Range",
    "Range": "start:1:int64 end:2:int64",
    "Number": "number:1:uint32",
    "Model": "name:1:string",
    "Empty": "",
}


def _add_fields(message: Any, fields: str) -> None:
    for name, number, kind, mark in re.findall(r"(\w+):(\d+):([\w.]+)([*?]?)", fields):
        field = message.field.add(name=name, number=int(number), label=3 if mark == "*" else 1)
        if kind[0].isupper():
            field.type, field.type_name = field.TYPE_MESSAGE, f".test.{kind}"
        else:
            field.type = getattr(field, f"TYPE_{kind.upper()}")
        if mark == "?":
            field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
            message.oneof_decl.add(name=f"_{name}")


def _make_classes() -> list[Any]:
    file = descriptor_pb2.FileDescriptorProto(name="test.proto", package="test", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        _add_fields(message, fields)
        if name == "Elem":
            _add_fields(
                message.nested_type.add(name="KeyEntry", options={"map_entry": True}), "key:1:string value:2:string"
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(f"test.{n}")) for n in ("Request", "Response")]


Request, Response = _make_classes()
SYNC: bytes = Response(sync_response=True).SerializeToString()
TIME = 1_700_000_000_123_456_789


def path(text: str | dict[str, Any]) -> dict[str, Any]:
    """From `origin:/a/b[key=value]`. A dict stands for itself."""
    if isinstance(text, dict):
        return text
    origin, rest = text.split(":/", 1) if re.match(r"[\w-]+:/", text) else ("", text)
    elems = re.findall(r"([^/\[]+)((?:\[.*?\])*)", rest)
    return {"origin": origin, "elem": [{"name": n, "key": dict(re.findall(r"\[(.*?)=(.*?)\]", k))} for n, k in elems]}


def typed(value: Any) -> dict[str, Any]:
    """A dict is the TypedValue itself."""
    if isinstance(value, dict):
        return value
    if isinstance(value, list):
        return {"leaflist_val": {"element": [typed(item) for item in value]}}
    if type(value) is int:
        return {"int_val" if value < 0 else "uint_val": value}
    return {{str: "string_val", bool: "bool_val", bytes: "bytes_val", float: "double_val"}[type(value)]: value}


def as_json(value: Any) -> dict[str, bytes]:
    return {"json_ietf_val": json.dumps(value).encode()}


def notification(
    updates: dict[str, Any] | Sequence[dict[str, Any]] = (),
    prefix: str | dict[str, Any] | None = None,
    deletes: Iterable[str] = (),
    timestamp: int = TIME,
) -> bytes:
    """The updates are values by path, or else Update messages."""
    if isinstance(updates, dict):
        updates = [{"path": path(name), "val": typed(value)} for name, value in updates.items()]
    note = {"timestamp": timestamp, "prefix": prefix and path(prefix), "update": updates, "delete": map(path, deletes)}
    return bytes(Response(update=note).SerializeToString())


def read_captures(folder: Path) -> dict[str, list[bytes]]:
    """The responses in each file of a folder of captures, by a name that a subscription can have."""
    captures = {}
    for file in sorted(folder.glob("*/*.json")):
        items = json.loads(file.read_text())
        responses = [json_format.ParseDict(item, Response(), ignore_unknown_fields=True) for item in items]
        captures[file.stem] = [response.SerializeToString() for response in responses]
    for file in sorted(folder.glob("*/*.prototext")):
        captures[file.stem] = [text_format.Parse(file.read_text(), Response()).SerializeToString()]
    return captures


@dataclass
class Call:
    request: Any  # the SubscriptionList
    extensions: Any
    headers: dict[str, str]
    later_requests: Iterator[Any]
    context: Any

    @property
    def first_name(self) -> str:
        """Of the first path, by which a script can tell subscriptions apart."""
        return str(self.request.subscription[0].path.elem[0].name)

    def hold(self) -> None:
        """Keeps the stream open until the client goes."""
        for _ in self.later_requests:
            pass


Script = Callable[[Call], Iterable[bytes]]


def replay(responses: dict[str, list[bytes]]) -> Script:
    """Answers a subscription to /NAME with the responses of that name, and a sync."""

    def script(call: Call) -> Iterator[bytes]:
        yield from responses[call.first_name]
        yield SYNC
        call.hold()

    return script


class Device:
    def __init__(
        self,
        script: Script,
        certificates: Certificates | None = None,
        *,
        demands_certificate: bool = False,
        address: str | None = None,
        gzip: bool = False,
        streams: int = 100,
    ) -> None:
        self.script = script
        self.calls: list[Call] = []
        self.address = address or f"127.0.0.1:{free_port()}"
        handler = grpc.stream_stream_rpc_method_handler(self._subscribe, Request.FromString)
        self._server = grpc.server(
            ThreadPoolExecutor(streams),
            [grpc.method_handlers_generic_handler("gnmi.gNMI", {"Subscribe": handler})],
            options=[
                ("grpc.server.max_pending_requests", 10000),
                ("grpc.server.max_pending_requests_hard_limit", 10000),
            ],
            compression=grpc.Compression.Gzip if gzip else None,
        )
        if certificates:
            key, chain, ca = (
                (certificates.folder / name).read_bytes() for name in ("server.key", "server.crt", "ca.crt")
            )
            credentials = grpc.ssl_server_credentials(
                [(key, chain)], ca if demands_certificate else None, demands_certificate
            )
            self._server.add_secure_port(self.address, credentials)
        else:
            self._server.add_insecure_port(self.address)

    def _subscribe(self, requests: Iterator[Any], context: Any) -> Iterator[bytes]:
        first = next(requests)
        call = Call(first.subscribe, first.extension, dict(context.invocation_metadata()), requests, context)
        self.calls.append(call)
        yield from self.script(call)

    def __enter__(self) -> "Device":
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop(0).wait()
