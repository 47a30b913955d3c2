"""A program as a tree of text, so that a large one that shows a difference can be cut down."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Node:
    parts: tuple["Node | str", ...]
    optional: bool = False  # a statement or an item, which may be left out

    def __str__(self) -> str:
        return "".join(map(str, self.parts))

    def children(self) -> list["Node"]:
        return [part for part in self.parts if isinstance(part, Node)]

    def smaller(self) -> Iterator["Node"]:
        """Each tree that lacks one piece of this one, boldest cuts first."""
        for depth_first in (False, True):
            for i, part in enumerate(self.parts):
                if not isinstance(part, Node):
                    continue
                for cut in part.smaller() if depth_first else part.stand_ins():
                    yield Node((*self.parts[:i], cut, *self.parts[i + 1 :]), self.optional)

    def stand_ins(self) -> list["Node | str"]:
        inner: list[Node | str] = [child for child in self.children() if child.optional == self.optional]
        nested = [grandchild for child in self.children() for grandchild in child.children() if grandchild.optional]
        return ["", *nested] if self.optional else inner


def node(*parts: Node | str) -> Node:
    return Node(parts)


def optional(*parts: Node | str) -> Node:
    return Node(parts, optional=True)


@dataclass(frozen=True)
class Case:
    program: Node
    events: list[Any]
    changes_event: bool = False
