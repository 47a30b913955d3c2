"""One call of one function: constant, typed and untyped arguments, on events that hold damaged samples."""

import random
import re
from typing import Any

from samples import BY_KIND, BY_NAME, TOGETHER, Code
from tree import Case, Node, node, optional

LEFT_OUT = {"encode_proto", "parse_proto", "validate_json_schema"}
IN_LANGUAGE_PROGRAMS = {"del", "exists", "unnest", "for_each", "filter", "map_keys", "map_values"}
NEVER_RUN = re.compile(r"random_|uuid_v|now$|get_(env_var|hostname|timezone_name)|dns_lookup|reverse_dns|http_request")
FILE_PARAMETERS = {"psl", "alias_sources"}
ASSERTIONS = {
    "string": "string",
    "integer": "int",
    "float": "float",
    "boolean": "bool",
    "array": "array",
    "object": "object",
}
# Two compressors need not agree on the bytes, so these are compared by what comes back.
COMPRESSORS = {f"encode_{name}": f"decode_{name}" for name in ("gzip", "zlib", "zstd", "snappy")}
BINARY_RESULTS = {
    "encrypt",
    "decrypt",
    "hmac",
    "ip_pton",
    "encode_charset",
    "encode_lz4",
    "decode_base16",
    "decode_base64",
}


def literal(value: Any) -> str:
    if isinstance(value, Code):
        return value.text
    if isinstance(value, bytes):
        return f'decode_base16!("{value.hex()}")'
    if isinstance(value, str):
        return '"' + "".join(f"\\u{{{ord(c):x}}}" if c in '"\\{}' or c < " " else c for c in value) + '"'
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float):
        return f"{value:.25f}".rstrip("0") + "0"
    return "null" if value is None else str(value).lower()


def is_json(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return not isinstance(value, Code | bytes) and all(map(is_json, items))


def damaged(rng: random.Random, value: Any) -> Any:
    if not isinstance(value, str | bytes) or rng.random() < 0.5:
        return value
    start = rng.randint(0, len(value))
    end = min(len(value), start + rng.choice([0, 1, 1, 2, 5]))
    if isinstance(value, bytes):
        return value[:start] + rng.randbytes(rng.randint(0, 2)) + value[end:]
    return value[:start] + rng.choice(["", "", value[start:end] * 2, *' 019-.:/\\"=aZé', *value[:40]]) + value[end:]


class Parameter:
    def __init__(self, function: str, description: dict[str, Any]) -> None:
        self.name: str = description["name"]
        self.required: bool = description["required"]
        self.kinds = list(BY_KIND) if description["kind"] == "any" else re.split(", | or ", description["kind"])
        self.samples = BY_NAME.get(f"{function}.{self.name}") or BY_NAME.get(self.name)

    def sample(self, rng: random.Random) -> Any:
        if self.samples and rng.random() < 0.93:
            return rng.choice(self.samples)
        return rng.choice(BY_KIND[rng.choice(self.kinds if rng.random() < 0.97 else list(BY_KIND))])


def argument(rng: random.Random, parameter: Parameter, fixed: Any, is_first: bool, events: list[dict[str, Any]]) -> str:
    """Its text; what it reads is added to the events."""

    def sample() -> Any:
        value = parameter.sample(rng) if fixed is None else fixed
        return damaged(rng, value) if is_first or rng.random() < 0.15 else value

    first = sample()
    if rng.random() < (0.15 if is_first else 0.75) or not (is_json(first) or isinstance(first, bytes)):
        return literal(first)
    for event in events:
        value = sample()
        if isinstance(first, bytes):
            event[parameter.name] = (value if isinstance(value, bytes) else str(value).encode()).hex()
        else:
            event[parameter.name] = value if is_json(value) else first
    path, kind = f'."{parameter.name}"', rng.choice(parameter.kinds)
    if isinstance(first, bytes):
        return f"decode_base16!({path})"
    return f"{ASSERTIONS[kind]}!({path})" if kind in ASSERTIONS and rng.random() < 0.5 else path


def of_every_kind(parameter: Parameter, events: list[dict[str, Any]]) -> str:
    for event, value in zip(events, [None, True, 1, 1.5, "a", [], ["a"], [1], {}, {"a": 1}], strict=False):
        event[parameter.name] = value
    return f'."{parameter.name}"'


def observed(name: str, call: Node) -> Node:
    if NEVER_RUN.match(name):
        return node("null")
    if name in COMPRESSORS:
        call = node(f"{COMPRESSORS[name]}!(", call, ")")
    return node("encode_base16(", call, ")") if name in BINARY_RESULTS else call


def generate(rng: random.Random, function: dict[str, Any]) -> Case:
    name = function["name"]
    events: list[dict[str, Any]] = [{} for _ in range(12)]
    fixed = rng.choice(TOGETHER.get(name, [{}]))
    arguments = []
    untyped = rng.randrange(4 * len(function["parameters"]) + 1)
    for i, parameter in enumerate(Parameter(name, description) for description in function["parameters"]):
        if parameter.name not in FILE_PARAMETERS and (parameter.required or rng.random() < 0.5):
            text = argument(rng, parameter, fixed.get(parameter.name), i == 0, events)
            text = of_every_kind(parameter, events) if i == untyped else text
            arguments.append((node if parameter.required else optional)(f"{parameter.name}: {text}, "))
    closure = " -> |m| { encode_json(m) }" if name == "replace_with" else ""
    call = node(f"{name}!(", *arguments, ")", closure)
    # type_def() does not run its argument.
    program = node("if exists(.types) { type_def(", str(call), ") } else { ", str(observed(name, call)), " }")
    return Case(program, [{"types": True}, *(events if events[0] else events[:1])])


def testable(functions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [function for function in functions if function["name"] not in LEFT_OUT | IN_LANGUAGE_PROGRAMS]
