"""What describes a case to both libraries."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Shape = tuple[int, ...]

FLOATS = ("f32", "f16", "bf16", "f64")
INTEGERS = ("i32", "i64")
NUMBERS = FLOATS + INTEGERS


@dataclass(frozen=True)
class Input:
    """Random values in `low..high`. Integers are rounded down, and a `bool` is whether one is positive."""

    dtype: str
    shape: Shape
    low: float = -4
    high: float = 4
    # "dense", "transposed" in the last two axes, or "stepped" by two along the last.
    layout: str = "dense"
    # Whether the values are 0, 1, 2 and so on, shuffled, in place of random ones.
    distinct: bool = False

    def stored_shape(self) -> Shape:
        if self.layout == "transposed":
            return (*self.shape[:-2], self.shape[-1], self.shape[-2])
        return (*self.shape[:-1], 2 * self.shape[-1]) if self.layout == "stepped" else self.shape

    def __str__(self) -> str:
        if self.low == self.high:
            return f"={self.low}"
        return "x".join(map(str, self.shape or ["scalar"])) + (
            "" if self.layout == "dense" else f" {self.layout}"
        )


@dataclass(frozen=True)
class Node:
    """An ONNX node that takes the case's inputs, and then `constants`."""

    op_type: str
    attributes: dict[str, Any] = field(default_factory=dict)
    constants: tuple[list[int], ...] = ()


@dataclass(frozen=True)
class Case:
    group: str
    op: str
    dtype: str
    inputs: list[Input]
    # Takes the inputs, and gives the op's first results, or the input that it updates.
    torch: Callable[..., Any]
    attributes: dict[str, Any] = field(default_factory=dict)
    # Those of a reduction. `None` is all of them.
    axes: list[int] | None = None
    # With one, the program is timed too.
    node: Node | None = None
    # Whether only the shapes of the results can be compared.
    is_random: bool = False

    def name(self) -> str:
        settings = self.attributes | ({} if self.axes is None else {"axes": self.axes})
        words = [f"{name}={value}".replace(", ", "/") for name, value in settings.items() if value != []]
        return " ".join([self.op, self.dtype, *filter(None, ["; ".join(map(str, self.inputs))]), *words])
