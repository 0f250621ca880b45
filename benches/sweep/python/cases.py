"""The cases of ops that have a body, and of the others that fold an axis.

The full product of ops, dtypes, sizes and layouts would take hours. Ops that share a driver take turns
through its sizes and layouts, and a few of them get every one.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, product
from typing import Any

import torch
import torch.nn.functional as F
from case import FLOATS, INTEGERS, NUMBERS, Case, Input, Node, Shape

Function = Callable[..., Any]

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f64": torch.float64,
    "i32": torch.int32,
    "i64": torch.int64,
    "i8": torch.int8,
    "u8": torch.uint8,
    "bool": torch.bool,
}

ANY, WIDE, POSITIVE, UNIT = (-4, 4), (-1000, 1000), (1, 9), (-0.9, 0.9)
BOOL = ("bool",)


def same(names: str) -> dict[str, Function]:
    return {name: getattr(torch, name) for name in names.split()}


# The dtypes, the range of each input, and the ops.
ELEMENTWISE: list[tuple[tuple[str, ...], list[tuple[float, float]], dict[str, Function]]] = [
    (NUMBERS, [ANY], same("neg abs sign square relu")),
    (
        NUMBERS,
        [ANY, ANY],
        same("add sub mul maximum minimum less less_equal greater greater_equal not_equal"),
    ),
    (
        NUMBERS,
        [ANY, ANY],
        {"equal": torch.eq, "add_assign": torch.Tensor.add_, "sub_assign": torch.Tensor.sub_},
    ),
    (NUMBERS, [WIDE, POSITIVE], {"rem": torch.fmod, "modulo": torch.remainder}),
    (FLOATS, [ANY, POSITIVE], same("div")),
    (INTEGERS, [WIDE, POSITIVE], {"div": partial(torch.div, rounding_mode="trunc")}),
    (NUMBERS, [POSITIVE, (0, 4)], same("pow")),
    (NUMBERS, [ANY, (-3, 0), (0, 3)], same("clamp")),
    (NUMBERS, [ANY, ANY, ANY], {"select": torch.where}),
    (
        FLOATS,
        [ANY],
        same("floor ceil round trunc exp exp2 sin cos tan atan sinh cosh asinh erf sigmoid tanh"),
    ),
    (FLOATS, [ANY], {"exp_m1": torch.expm1, "is_nan": torch.isnan, "is_infinite": torch.isinf}),
    (FLOATS, [ANY], {"is_finite": torch.isfinite, "leaky_relu": F.leaky_relu, "elu": F.elu, "silu": F.silu}),
    (FLOATS, [ANY], {"hard_sigmoid": F.hardsigmoid, "hard_swish": F.hardswish, "softplus": F.softplus}),
    (FLOATS, [ANY], {"mish": F.mish, "gelu": F.gelu, "gelu_tanh": partial(F.gelu, approximate="tanh")}),
    (FLOATS, [POSITIVE], same("sqrt rsqrt log2 log10 acosh")),
    (FLOATS, [POSITIVE], {"recip": torch.reciprocal, "ln": torch.log, "ln_1p": torch.log1p}),
    (FLOATS, [UNIT], same("asin acos atanh")),
    (FLOATS, [ANY, ANY], same("atan2")),
    (FLOATS, [ANY] * 4, {"rotate": lambda x, y, cos, sin: (x * cos - y * sin, x * sin + y * cos)}),
    (INTEGERS, [WIDE], same("bitwise_not")),
    (INTEGERS, [WIDE, WIDE], same("bitwise_and bitwise_or bitwise_xor")),
    (INTEGERS, [WIDE, (0, 20)], {"shift_left": torch.bitwise_left_shift}),
    (INTEGERS, [WIDE, (0, 20)], {"shift_right": torch.bitwise_right_shift}),
    (BOOL, [ANY], {"not": torch.logical_not}),
    (BOOL, [ANY, ANY], {"and": torch.logical_and, "or": torch.logical_or, "xor": torch.logical_xor}),
]
THOROUGH = ("add", "exp", "less", "select", "and")
NODES = {
    name.lower(): Node(name)
    for name in ["Add", "Mul", "Div", "Exp", "Sqrt", "Erf", "Less", "Relu", "Sigmoid", "Tanh", "Gelu"]
}

SMALL: list[Shape] = [(1,), (7,), (3, 5), (257,), (4099,), (127, 129), (64, 64)]
MEDIUM: list[Shape] = [(1 << 16,), (65537,), (331, 773), (21851, 3), (1 << 18,)]
LARGE: list[Shape] = [(1 << 20,), (1009, 1013)]
HUGE: list[Shape] = [(1 << 22,), (1 << 24,)]
# The shape and the layout of the first input, and the shape of the others.
LAYOUTS: list[tuple[Shape, str, Shape]] = [
    ((331, 773), "transposed", (331, 773)),
    ((331, 773), "dense", (773,)),
    ((331, 773), "dense", (331, 1)),
    ((331, 773), "dense", ()),
    ((43691, 3), "dense", (3,)),
    ((26227, 5), "dense", (26227, 1)),
    ((331, 773), "stepped", (331, 773)),
    ((1024, 1024), "transposed", (1024, 1024)),
    ((8, 67, 17, 19), "dense", (67, 1, 1)),
    ((43691, 3), "transposed", (43691, 3)),
    ((509, 1), "dense", (1, 521)),
]


def elementwise() -> Iterator[Case]:
    turns = zip(cycle(SMALL), cycle(MEDIUM + LARGE[:1]), cycle(LAYOUTS))
    for dtypes, ranges, ops in ELEMENTWISE:
        for (op, function), dtype in product(ops.items(), dtypes):
            small, medium, layout = next(turns)
            sizes, layouts = [small, medium], [layout]
            if op in THOROUGH:
                sizes, layouts = SMALL[:2] + MEDIUM[:3] + LARGE + HUGE[: 1 + (op == "add")], LAYOUTS
            for first, order, rest in [(shape, "dense", shape) for shape in sizes] + layouts:
                if op.endswith("_assign") and torch.broadcast_shapes(first, rest) != first:
                    continue
                inputs = [Input("bool" if op == "select" else dtype, first, *ranges[0], order)]
                inputs += [Input(dtype, rest, *bounds) for bounds in ranges[1:]]
                node = NODES.get(op) if first in (small, medium) and order == "dense" else None
                yield Case("elementwise", op, dtype, inputs, function, node=node)
    # PyTorch has shorter formulas for these exponents, when they are numbers.
    for dtype, exponent in product(FLOATS, (0.5, 2, 3)):
        inputs = [Input(dtype, (331, 773), *POSITIVE), Input(dtype, (), exponent, exponent)]
        yield Case("elementwise", "pow", dtype, inputs, partial(lambda x, _, y: x.pow(y), y=exponent))


def casts() -> Iterator[Case]:
    turns = zip(cycle(SMALL), cycle(MEDIUM + LARGE))
    for source, target in product(NUMBERS + ("u8", "bool"), repeat=2):
        for shape in next(turns) if source != target else ():
            function = partial(torch.Tensor.to, dtype=DTYPES[target])
            yield Case("cast", "cast", source, [Input(source, shape, 0, 100)], function, {"to": target})


ROWS: list[Shape] = [(1, 1), (3, 7), (21851, 3), (8209, 16), (2053, 61), (331, 773), (1024, 1024), (2, 65537)]


def rowwise() -> Iterator[Case]:
    ops: list[tuple[str, int, Function, str]] = [
        ("softmax", 0, lambda x: torch.softmax(x, -1), "Softmax"),
        ("log_softmax", 0, lambda x: torch.log_softmax(x, -1), "LogSoftmax"),
        (
            "layer_norm",
            2,
            lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias),
            "LayerNormalization",
        ),
        ("rms_norm", 1, lambda x, weight: F.rms_norm(x, weight.shape, weight, 1e-5), "RMSNormalization"),
    ]
    for (op, weights, function, op_type), dtype in product(ops, FLOATS):
        firsts = [Input(dtype, shape) for shape in ROWS + [(4096, 4096)] * (dtype == "f32")]
        for x in [*firsts, Input(dtype, (331, 773), layout="transposed")]:
            inputs = [x] + [Input(dtype, x.shape[-1:])] * weights
            node = Node(op_type) if x in firsts[4:6] else None
            yield Case("rowwise", op, dtype, inputs, function, node=node)


# The shape, the layout, and the axis or `None` for all.
FOLDS: list[tuple[Shape, str, int | None]] = [
    ((1,), "dense", None),
    ((5, 7), "dense", 0),
    ((61, 67), "dense", 1),
    ((1000003,), "dense", None),
    ((331, 773), "dense", 0),
    ((331, 773), "dense", 1),
    ((43691, 3), "dense", 0),
    ((43691, 3), "dense", 1),
    ((3, 43691), "dense", 0),
    ((8209, 17), "dense", 1),
    ((61, 67, 31), "dense", 1),
    ((331, 773), "transposed", 1),
    ((331, 773), "transposed", None),
]
HUGE_FOLDS: list[tuple[Shape, str, int | None]] = [((4096, 4096), "dense", axis) for axis in (0, 1, None)]


def reductions() -> Iterator[Case]:
    ops: list[tuple[str, tuple[str, ...], Function]] = [
        ("sum", NUMBERS, lambda x, dim: torch.sum(x, dim, dtype=x.dtype)),
        (
            "prod",
            NUMBERS,
            lambda x, dim: x.prod(dtype=x.dtype) if dim is None else x.prod(dim, dtype=x.dtype),
        ),
        ("mean", FLOATS, torch.mean),
        ("max", NUMBERS, torch.amax),
        ("min", NUMBERS, torch.amin),
        ("argmax", NUMBERS, torch.argmax),
        ("argmin", NUMBERS, torch.argmin),
        (
            "log_sum_exp",
            FLOATS,
            lambda x, dim: torch.logsumexp(x, tuple(range(x.ndim)) if dim is None else dim),
        ),
        ("variance", FLOATS, partial(torch.var, correction=0)),
        ("std_dev", FLOATS, partial(torch.std, correction=0)),
        ("any", BOOL, torch.any),
        ("all", BOOL, torch.all),
    ]
    ranges = {"prod": (1, 1.00001), "any": (-1000, 0.01), "all": (-0.01, 1000)}
    for op, dtypes, function in ops:
        for dtype in dtypes:
            for shape, layout, axis in FOLDS + HUGE_FOLDS * (dtype == "f32" and op in ("sum", "max")):
                x = Input(dtype, shape, *ranges.get(op, (-3, 4)), layout)
                axes = None if axis is None else [axis]
                case = partial(Case, "reduce", op, dtype, [x], partial(function, dim=axis))
                if op in ("variance", "std_dev"):
                    yield case({"axes": axes or [], "correction": 0.0})
                elif op in ("sum", "mean", "max") and shape == (331, 773) and layout == "dense":
                    yield case(axes=axes, node=Node(f"Reduce{op.title()}", {"keepdims": 0}, (axes or [],)))
                else:
                    yield case(axes=axes)


def scans_and_sorts() -> Iterator[Case]:
    lines = [((1,), 0), ((5, 7), 1), ((65537,), 0), ((131, 521), 0), ((131, 521), 1), ((21851, 3), 1)]
    for dtype, (shape, axis) in product(NUMBERS, lines):
        x, k = [Input(dtype, shape, *WIDE)], min(shape[axis], 10)
        scan = partial(torch.cumsum, dim=axis, dtype=DTYPES[dtype])
        yield Case("scan and sort", "cumsum", dtype, [Input(dtype, shape, -1, 2)], scan, {"axis": axis})
        for op in ("sort", "argsort"):
            function = partial(getattr(torch, op), dim=axis, stable=True)
            yield Case("scan and sort", op, dtype, x, function, {"axis": axis})
        # PyTorch orders the indices of equal elements as it likes.
        top: Function = partial(lambda x, k, axis: x.topk(k, axis)[0], k=k, axis=axis)
        yield Case("scan and sort", "top_k", dtype, x, top, {"k": k, "axis": axis})
