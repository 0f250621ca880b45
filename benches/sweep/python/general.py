"""The cases of ops with hand-written kernels."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod
from typing import Any

import torch
import torch.nn.functional as F
from case import FLOATS, NUMBERS, Case, Input, Node, Shape
from cases import DTYPES, Function

NO_ARITHMETIC = "it does no work on elements"
NO_COUNTERPART = "PyTorch has no counterpart"
UNTIMED = {
    **dict.fromkeys(["extent", "identity", "identity_n", "new_variable", "read_variable"], NO_ARITHMETIC),
    **dict.fromkeys(
        ["add_to_variable", "assign_variable", "scatter_variable", "sub_from_variable"], NO_COUNTERPART
    ),
    **dict.fromkeys(
        ["next_normal", "next_uniform", "quantization_of_range", "linear_integer"], NO_COUNTERPART
    ),
}

# A kernel that only moves elements sees no more of a dtype than its size.
SIZES = ("f32", "f16", "i64")
MATRICES: list[tuple[Shape, str]] = [
    ((3, 5), "dense"),
    ((331, 773), "dense"),
    ((43691, 3), "dense"),
    ((1024, 1024), "dense"),
    ((331, 773), "transposed"),
]


def along_axes(dtype: str, shape: Shape, layout: str, axis: int) -> Iterator[Case]:
    def case(op: str, inputs: list[Input], function: Function, node: Node | None = None) -> Case:
        node = node if layout == "dense" and dtype == "f32" else None
        return Case("indexing", op, dtype, inputs, function, {"axis": axis}, node=node)

    x, dense = Input(dtype, shape, layout=layout), Input(dtype, shape)
    picks, places = (Input("i64", extents, 0, shape[axis]) for extents in (shape[axis : axis + 1], shape))
    yield case("gather", [x, picks], lambda x, i: x.index_select(axis, i), Node("Gather", {"axis": axis}))
    yield case("gather_elements", [x, places], lambda x, i: x.gather(axis, i))
    yield case("concat", [x, dense], lambda *parts: torch.cat(parts, axis), Node("Concat", {"axis": axis}))
    yield case("scatter_elements", [dense, places, x], lambda x, i, new: x.scatter_(axis, i, new))
    yield case("scatter_add", [dense, places, x], lambda x, i, new: x.scatter_add_(axis, i, new))


def whole_matrices(dtype: str, shape: Shape, layout: str) -> Iterator[Case]:
    case = partial(Case, "indexing")
    x, dense, (rows, columns) = Input(dtype, shape, layout=layout), Input(dtype, shape), shape
    picks = Input("i64", (rows, 1), distinct=True)
    yield case("gather_nd", dtype, [x, picks], lambda x, i: x[i[:, 0]])
    yield case("scatter_nd", dtype, [dense, picks, x], lambda x, i, new: x.index_put_((i[:, 0],), new))
    part = Input(dtype, (rows, columns - 1), layout=layout)
    bounds = {"starts": [1], "ends": [columns], "axes": [1], "steps": []}
    yield case("assign_slice", dtype, [dense, part], lambda x, new: (x[:, 1:].copy_(new), x)[1], bounds)
    pads = {"pads": [1, 2, 2, 1]}
    yield case("pad", dtype, [x, Input(dtype, (), 0, 0)], lambda x, _: F.pad(x, (2, 1, 1, 2)), pads)
    yield case("pad_edge", dtype, [x], lambda x: F.pad(x[None], (2, 1, 1, 2), "replicate")[0], pads)
    yield case("pad_reflect", dtype, [x], lambda x: F.pad(x[None], (2, 1, 1, 2), "reflect")[0], pads)
    yield case("tile", dtype, [x], lambda x: x.repeat(2, 2), {"repeats": [2, 2]})
    yield case("trilu", dtype, [x, Input("i64", (), 0, 0)], lambda x, _: x.triu())
    yield case("non_zero", dtype, [Input(dtype, shape, 0, 2, layout)], lambda x: x.nonzero().T)


def indexing() -> Iterator[Case]:
    for dtype, (shape, layout) in product(SIZES, MATRICES):
        yield from along_axes(dtype, shape, layout, 0)
        yield from along_axes(dtype, shape, layout, 1)
        yield from whole_matrices(dtype, shape, layout)


def created(dtype: str, count: int) -> Iterator[Case]:
    case, like = partial(Case, "create"), DTYPES[dtype]
    full = partial(torch.full, (count,), 1, dtype=like)
    yield case("fill", dtype, [Input(dtype, (), 1, 1)], lambda _: full(), {"shape": [count]})
    step = 1.0 if dtype[0] == "i" else 1 / 1024
    steps = {"start": 0.0, "end": count * step, "step": step, "dtype": dtype}
    yield case("range", dtype, [], lambda: torch.arange(0, count * step, step, dtype=like), steps)
    if dtype in FLOATS:
        common: dict[str, Any] = {"shape": [count], "seed": 1, "dtype": dtype}
        uniform, normal = common | {"low": 0.0, "high": 1.0}, common | {"mean": 0.0, "std_dev": 1.0}
        yield case(
            "random_uniform", dtype, [], lambda: torch.rand(count, dtype=like), uniform, is_random=True
        )
        yield case("random_normal", dtype, [], lambda: torch.randn(count, dtype=like), normal, is_random=True)


def creation() -> Iterator[Case]:
    for dtype, count in product(NUMBERS, (1, 65537, 1 << 20)):
        yield from created(dtype, count)


def products() -> Iterator[Case]:
    shapes: list[tuple[Shape, Shape]] = [
        ((1, 1), (1, 1)),
        ((7, 5), (5, 3)),
        ((1, 773), (773, 331)),
        ((331, 773), (773, 1)),
        ((21851, 3), (3, 3)),
        ((131, 257), (257, 263)),
        ((509, 7, 17), (509, 17, 19)),
    ]
    for dtype in NUMBERS:
        for a, b in shapes + [((1024, 1024), (1024, 1024))] * (dtype in ("f32", "f64")):
            x, node = Input(dtype, a, -1, 2), Node("MatMul") if dtype == "f32" else None
            yield Case("products", "matmul", dtype, [x, Input(dtype, b, -1, 2)], torch.matmul, node=node)
            if len(b) == 2:
                inputs = [x, Input(dtype, b[::-1], -1, 2), Input(dtype, b[1:])]
                yield Case("products", "linear", dtype, inputs, F.linear)
                if dtype == "f32":
                    relu = {"activation": "relu"}
                    yield Case(
                        "products", "linear_activated", dtype, inputs, lambda *x: F.linear(*x).relu_(), relu
                    )
    for a, b in shapes[1:6]:
        inputs = [Input("i8", a, -128, 128), Input("i8", b, -128, 128)]
        yield Case("products", "matmul_integer", "i8", inputs, torch._int_mm)


def quantization() -> Iterator[Case]:
    def quantize(x: torch.Tensor, *_: torch.Tensor) -> torch.Tensor:
        return torch.quantize_per_tensor(x, 0.25, 3, torch.quint8).int_repr()

    constants = [Input("f32", (), 0.25, 0.25), Input("u8", (), 3, 3)]
    for shape in [(7,), (331, 773), (1 << 20,)]:
        yield Case("cast", "quantize", "u8", [Input("f32", shape), *constants], quantize)
        inputs = [Input("u8", shape, 0, 256), *constants]
        yield Case("cast", "dequantize", "u8", inputs, lambda x, *_: x.float().sub_(3).mul_(0.25))


def pooled(dtype: str, shape: Shape, size: int, stride: int, pad: int) -> Iterator[Case]:
    def case(op: str, function: Function, op_type: str | None = None, **more: bool) -> Case:
        node = Node(op_type, window | more) if op_type and dtype == "f32" else None
        return Case(
            "pool and resize", op, dtype, [Input(dtype, shape, 0.1, 4)], function, window | more, node=node
        )

    def with_indices(x: torch.Tensor) -> Any:  # noqa: ANN401
        # PyTorch counts positions within a channel.
        return F.max_pool2d(x, size, stride, pad, return_indices=True)[0]

    window: dict[str, Any] = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
    yield case("max_pool", lambda x: F.max_pool2d(x, size, stride, pad), "MaxPool")
    yield case("max_pool_with_indices", with_indices)
    yield case(
        "average_pool", lambda x: F.avg_pool2d(x, size, stride, pad), "AveragePool", count_include_pad=True
    )
    if pad == 0:
        yield case("lp_pool", lambda x: F.lp_pool2d(x, 2, size, stride))


def normalized(dtype: str, shape: Shape) -> Case:
    inputs = [Input(dtype, shape)] + [Input(dtype, shape[1:2], 1, 2)] * 4
    return Case(
        "norms", "batch_norm", dtype, inputs, lambda x, a, b, mean, var: F.batch_norm(x, mean, var, a, b)
    )


def per_image(dtype: str, shape: Shape) -> Iterator[Case]:
    x, (height, width) = Input(dtype, shape), shape[2:]
    modes = [("nearest", "nearest-exact"), ("linear", "bilinear"), ("cubic", "bicubic")]
    for (mode, theirs), sizes in product(modes, [[2 * height, 2 * width], [height // 2, width // 2]]):
        attributes = {"sizes": sizes, "axes": [2, 3], "mode": mode, "nearest_mode": "round_prefer_ceil"}
        resize = partial(F.interpolate, size=sizes, mode=theirs)
        yield Case("pool and resize", "resize", dtype, [x], resize, attributes)
    yield normalized(dtype, shape)
    yield Case("norms", "local_response_norm", dtype, [x], lambda x: F.local_response_norm(x, 5), {"size": 5})
    plane = (1, 1, prod(shape[:3]), width)
    inputs = [Input(dtype, plane), Input("i64", plane, distinct=True)]
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield Case("pool and resize", "max_unpool", dtype, inputs, lambda x, i: F.max_unpool2d(x, i, 2), window)


def convolved(dtype: str, shape: Shape, outputs: int, size: int, stride: int, group: int) -> Iterator[Case]:
    case = partial(Case, "convolution")
    x, bias, pad = Input(dtype, shape, -1, 1), Input(dtype, (outputs,)), size // 2
    window: dict[str, Any] = {"strides": [stride] * 2, "pads": [pad] * 4, "group": group}
    inputs = [x, Input(dtype, (outputs, shape[1] // group, size, size), -1, 1), bias]
    conv = partial(F.conv2d, stride=stride, padding=pad, groups=group)
    yield case("conv", dtype, inputs, conv, window, node=Node("Conv", window) if dtype == "f32" else None)
    if dtype == "f32":
        yield case(
            "conv_activated", dtype, inputs, lambda *x: conv(*x).relu_(), window | {"activation": "relu"}
        )
    inputs = [x, Input(dtype, (shape[1], outputs // group, size, size), -1, 1), bias]
    transposed = partial(F.conv_transpose2d, stride=stride, padding=pad, groups=group)
    yield case("conv_transpose", dtype, inputs, transposed, window)


def vision() -> Iterator[Case]:
    images: list[Shape] = [(1, 2, 7, 9), (1, 3, 211, 223), (2, 32, 56, 56), (4, 347, 7, 7)]
    for dtype, shape in product(FLOATS, images):
        for window in [(2, 2, 0), (3, 2, 1), (3, 1, 1), (7, 7, 0)]:
            yield from pooled(dtype, shape, *window)
        yield from per_image(dtype, shape)
    for dtype in FLOATS:
        yield normalized(dtype, (509, 257))
    layers: list[tuple[Shape, int, int, int, int]] = [
        ((1, 2, 7, 9), 3, 3, 1, 1),
        ((1, 3, 149, 151), 16, 3, 2, 1),
        ((1, 32, 47, 47), 32, 3, 1, 1),
        ((1, 96, 29, 29), 96, 3, 1, 96),
        ((2, 179, 14, 14), 67, 1, 1, 1),
    ]
    for dtype, layer in product(FLOATS, layers):
        yield from convolved(dtype, *layer)


def recurrent(op: str, gates: list[int], dtype: str, steps: int, batch: int, width: int) -> Case:
    """`gates` has the place in ONNX's order of each of PyTorch's gates."""
    layer = getattr(torch.nn, op.upper())(width, width, bias=False, dtype=DTYPES[dtype])
    loaded: list[torch.Tensor] = []

    def run(x: torch.Tensor, *weights: torch.Tensor) -> Any:  # noqa: ANN401
        if not loaded:
            loaded.extend(weights)
            for parameter, weight in zip(layer.parameters(), weights, strict=True):
                parameter.data = weight.view(-1, width, width)[gates].view(-1, width)
        return layer(x)[0][:, None]

    weight = Input(dtype, (1, len(gates) * width, width), -1 / width, 1 / width)
    attributes: dict[str, Any] = {"activation_alpha": [], "activation_beta": []}
    attributes |= {"linear_before_reset": True} if op == "gru" else {}
    return Case(
        "sequences", op, dtype, [Input(dtype, (steps, batch, width)), weight, weight], run, attributes
    )


def sequences() -> Iterator[Case]:
    shapes = [((1, 1, 3, 8), 3), ((2, 4, 131, 64), 131), ((1, 8, 1, 64), 1021), ((61, 4, 17, 16), 17)]
    for dtype, (shape, keys), causal in product(FLOATS, shapes, (False, True)):
        if not causal or shape[2] == keys:
            inputs = [Input(dtype, shape, -1, 1)] + [Input(dtype, (*shape[:2], keys, shape[3]), -1, 1)] * 2
            attend = partial(F.scaled_dot_product_attention, is_causal=causal)
            yield Case("sequences", "attention", dtype, inputs, attend, {"is_causal": causal})
    layers = {"rnn": [0], "gru": [1, 0, 2], "lstm": [0, 2, 3, 1]}
    for (op, gates), dtype, size in product(layers.items(), FLOATS, [(3, 1, 5), (37, 1, 128), (61, 17, 67)]):
        yield recurrent(op, gates, dtype, *size)
