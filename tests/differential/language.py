"""Programs that probe the type checker. Most random statements do not compile, so a program grows one statement at a
time and keeps those that the peer accepts; now and then it ends with one that the peer refuses."""

import random
from collections.abc import Callable
from typing import Any

from engines import FAILED, Peer
from tree import Case, Node, node, optional

VARIABLES = ["a", "b", "c"]
FIELDS = ["x", "y", "z"]
SCALARS = [
    *["0", "1", "2", "-1", "7", "9223372036854775807", "0.0", "1.5", "-2.0", "true", "false", "null"],
    *['""', '"s"', '"x"', '"12"', '"1.5"', '"true"', '"a.b"', "s'[1]'", '"{{ a }}"', '"<{{ b }}>"'],
    *["r'x+'", "t'2021-02-03T04:05:06Z'"],
]
KNOWN_TYPES = [
    *["[]", "{}", 'split("a.b", ".")', "parse_json!(s'{\"x\": [1]}')", "length(.)", 'find("s", "s")', "(.p == true)"],
    *['tally!(["x"])', "parse_regex_all!(\"s\", r'(?<x>.)')", "push(keys({}), 1)", "to_float(length(.))"],
]
OPERATORS = ["+", "+", "-", "*", "/", "==", "!=", "<", ">=", "&&", "&&", "||", "||", "??", "??", "|"]

# Each "_" is an expression, "P" a path, and "K" a path as an array.
CALLS = [
    *[f"{name}(_)" for name in ("array", "bool", "float", "int", "object", "string", "timestamp")],
    *[f"to_{name}(_)" for name in ("bool", "float", "int", "string", "entries")],
    *[f"is_{name}(_)" for name in ("string", "null", "nullish", "empty", "array")],
    *[f"{name}(_)" for name in ("length", "keys", "values", "compact", "flatten", "unflatten", "unique", "pop")],
    *[f"{name}(_)" for name in ("upcase", "abs", "round", "encode_json", "parse_json", "type_def", "from_entries")],
    *["push(_, _)", "append(_, _)", "merge(_, _)", "merge(_, _, deep: true)", "includes(_, _)", "zip(_, _)"],
    *["mod(_, _)", "slice(_, 1)", 'split(_, ".")', "join(_)", "assert(_)", "assert_eq(_, _)", "redact(_, [r'x'])"],
    *["get(_, K)", "set(_, K, _)", "remove(_, K)", "remove(_, K, compact: true)", "parse_regex(_, r'(?<x>.)')"],
    *["del(P)", "del(P)", "del(P)", "del(P, compact: true)", "del(P, compact: _)", "exists(P)", "unnest(P)"],
]
CLOSURES = [
    ("for_each", "", ["k", "v"]),
    ("for_each", "", ["_k", "a"]),
    ("filter", "", ["k", "v"]),
    ("map_keys", "", ["k"]),
    ("map_keys", ", recursive: true", ["k"]),
    ("map_values", "", ["v"]),
    ("map_values", ", recursive: true", ["v"]),
    ("replace_with", ", r'(?P<x>.)'", ["v"]),
]


class Generator:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.names: list[str] = []  # that may be in scope

    def pick(self, *weighted: tuple[int, Callable[[], Node]]) -> Node:
        return self.rng.choices([make for _, make in weighted], [weight for weight, _ in weighted])[0]()

    def segments(self, least: int = 0) -> str:
        choices = [f".{name}" for name in FIELDS] * 2 + ["[0]", "[1]", "[2]", "[-1]", "[-2]"]
        return "".join(self.rng.choices(choices, k=max(least, self.rng.choice([0, 0, 0, 1, 1, 2]))))

    def path(self, names: list[str]) -> str:
        root = self.rng.choice([*names * 2, ".x", ".y", ".z", ".x", ".y", "%x"])
        return self.rng.choice(".%.") if self.rng.random() < 0.06 else root + self.segments()

    def container(self, depth: int) -> Node:
        count = self.rng.choice([0, 1, 1, 2, 2, 3])
        if self.rng.random() < 0.5:
            return node("[", *(optional(self.expression(depth), ", ") for _ in range(count)), "]")
        keys = self.rng.sample(FIELDS, count)
        return node("{", *(optional(f'"{key}": ', self.expression(depth), ", ") for key in keys), "}")

    def call(self, depth: int) -> Node:
        name, arguments = self.rng.choice(CALLS).split("(", 1)
        parts: list[Node | str] = [name, self.rng.choice(["(", "!("])]
        for piece in arguments:
            if piece == "_":
                parts.append(self.expression(depth))
            elif piece == "P":
                parts.append(self.path(self.names))
            elif piece == "K":
                parts.append(
                    f"[{', '.join(self.rng.choices(['0', '-1', *map(quoted, FIELDS)], k=self.rng.randint(0, 2)))}]"
                )
            else:
                parts.append(piece)
        return node(*parts)

    def closure(self, depth: int) -> Node:
        name, rest, parameters = self.rng.choice(CLOSURES)
        kind = "string" if name == "replace_with" else self.rng.choice(["object", "array"])
        subject = self.pick(
            (2, lambda: self.container(0)),
            (2, lambda: node(self.path(self.names))),
            (2, lambda: node(f"{kind}!({self.path(self.names)})")),
        )
        outer, self.names = self.names, self.names + parameters[-1:] * 2 + [p for p in parameters if p == "k"]
        last = {"filter": "v != null", "map_keys": "upcase(k)", "replace_with": "v.string"}.get(name)
        body = self.block(depth, last if self.rng.random() < 0.7 else None)
        self.names = outer
        return node(name, self.rng.choice(["(", "(", "!("]), subject, rest, f") -> |{', '.join(parameters)}| ", body)

    def block(self, depth: int, last: str | None = None) -> Node:
        statements = [optional(self.statement(depth), "; ") for _ in range(self.rng.choice([0, 0, 1, 1, 2]))]
        ending = self.pick(
            (6, lambda: self.expression(depth)),
            (4, lambda: self.assignment(depth)),
            (1, lambda: self.pick((1, lambda: node("abort")), (2, lambda: node("return ", self.expression(0))))),
        )
        return node("{ ", *statements, last or ending, " }")

    def branch(self, depth: int) -> Node:
        parts: list[Node | str] = []
        for word in ["if ", " else if "][: self.rng.choice([1, 1, 1, 2])]:
            condition = self.pick(
                (5, lambda: node(self.rng.choice([".p == true", ".q == true", "true", "false", "exists(.x)"]))),
                (1, lambda: self.expression(depth)),
                (1, lambda: node("(", self.assignment(0), "; .p == true)")),
            )
            parts += [word, condition, " ", self.block(depth)]
        return node(*parts, *([optional(" else ", self.block(depth))] if self.rng.random() < 0.6 else []))

    def operation(self, depth: int) -> Node:
        left, right = self.expression(depth), self.expression(depth)
        opening, closing = self.rng.choice([("(", ")"), ("(", ")"), ("", "")])
        return node(opening, left, f" {self.rng.choice(OPERATORS)} ", right, closing)

    def expression(self, depth: int) -> Node:
        deeper = int(depth > 0)
        return self.pick(
            (6, lambda: node(self.rng.choice(SCALARS))),
            (8, lambda: node(self.path(self.names))),
            (1, lambda: node(self.rng.choice(["int", "string", "array", "object", "bool", "float"]), "!(.z)")),
            (6 * deeper, lambda: self.container(depth - 1)),
            (8 * deeper, lambda: self.operation(depth - 1)),
            (8 * deeper, lambda: self.call(depth - 1)),
            (2 * deeper, lambda: self.closure(depth - 1)),
            (2 * deeper, lambda: node("{ ", self.branch(depth - 1), " }")),
            (1 * deeper, lambda: self.block(depth - 1)),
            (1 * deeper, lambda: node("!", self.expression(depth - 1))),
            (1 * deeper, lambda: node("(", self.assignment(depth - 1), ")")),
            (1 * deeper, lambda: node(self.container(depth - 1), self.segments(1))),
            (1 * deeper, lambda: node(self.call(depth - 1), self.segments(1))),
        )

    def assignment(self, depth: int) -> Node:
        operator = self.rng.choice([" = "] * 9 + [" |= "])
        return node(self.path(VARIABLES), operator, self.expression(depth))

    def statement(self, depth: int) -> Node:
        deeper = int(depth > 0)
        return self.pick(
            (10, lambda: self.assignment(depth)),
            # Messages are not compared, so this shows only whether there is one.
            (2, lambda: node(self.path(VARIABLES), ", err = ", self.expression(max(depth, 1)), "; .e = err == null")),
            (4 * deeper, lambda: self.branch(depth - 1)),
            (2 * deeper, lambda: self.closure(depth - 1)),
            (2, lambda: node(f"del({self.path(self.names)}{self.rng.choice(['', '', ', compact: true'])})")),
            (1, lambda: self.expression(depth)),
        )

    def rich_type(self, depth: int) -> Node:
        """Something of which the checker knows a lot, though not everything."""
        if depth == 0 or self.rng.random() < 0.25:
            return node(self.rng.choice(SCALARS[:-4] + KNOWN_TYPES))
        items = [self.rich_type(depth - 1) for _ in range(self.rng.choice([1, 2, 2, 3]))]
        fields = zip(self.rng.sample(FIELDS, len(items)), items, strict=True)
        return self.pick(
            (2, lambda: node("[", *(optional(item, ", ") for item in items), "]")),
            (2, lambda: node("{", *(optional(f'"{key}": ', item, ", ") for key, item in fields), "}")),
            (1, lambda: node("{ if .q == true { ", self.rich_type(depth), " } else { ", self.rich_type(depth), " } }")),
        )

    def value(self, depth: int) -> Any:
        kind = self.rng.randrange(4 if depth else 1)
        if kind == 1:
            return [self.value(depth - 1) for _ in range(self.rng.randint(0, 3))]
        if kind == 2:
            return {key: self.value(depth - 1) for key in self.rng.sample(FIELDS, self.rng.randint(0, 3))}
        return self.rng.choice([0, 1, 3, -2, 2.5, 0.0, "", "s", "12", True, False, None])


def quoted(text: str) -> str:
    return f'"{text}"'


def generate(rng: random.Random, peer: Peer) -> Case:
    generator = Generator(rng)
    events = [
        {"p": i % 2 == 0, "q": i % 4 < 2} | {key: generator.value(2) for key in FIELDS if rng.random() < 0.85}
        for i in range(6)
    ]
    roots = rng.sample([*VARIABLES, ".x", ".y", "%x"], rng.choice([0, 3, 5, 6]))
    statements = [optional(f"{root} = ", generator.rich_type(2), "\n") for root in roots]
    generator.names = [name for name in VARIABLES if name in roots]
    wanted, ends_badly = len(roots) + rng.randint(1, 8), rng.random() < 0.2
    for _ in range(100):
        statement = optional(generator.statement(rng.choice([1, 1, 2, 2, 3])), "\n")
        text = str(node(*statements, statement))
        if peer.run(text, events[:1]).codes:
            if ends_badly and len(statements) >= wanted - 1:
                return Case(node(*statements, statement), events, changes_event=True)
            continue
        statements.append(statement)
        generator.names = [name for name in VARIABLES if not peer.run(text + name, events[:1]).codes]
        if len(statements) == wanted and not ends_badly:
            break
    shown = [*generator.names, ".", "%", generator.path(generator.names)]
    types = [optional(f"type_def({name}), ") for name in shown]
    values = [optional(f"{name}, ") for name in shown]
    if all(result == FAILED for result in peer.run(str(node(*statements)), events).results):
        # type_def() does not run its argument, so the types show though every run fails.
        return Case(node("type_def({\n", *statements, "[", *values, "]\n})"), events[:1])
    return Case(node(*statements, "[", *values, *types, "]"), events, changes_event=True)
