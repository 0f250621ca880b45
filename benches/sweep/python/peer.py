"""Serves the cases and PyTorch's times: `peer.py THREADS`.

It first says which cases there are. Then it answers each line of its input with a line of JSON. `load N` writes
the inputs and the results of a case to files, and `time` times that case.
"""

import json
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from math import prod
from pathlib import Path
from typing import Any

import cases
import general
import torch
from case import Case, Input, Node
from onnx import TensorProto, helper

# How long one library is timed in one round. `timing.rs` has the same method.
ROUND_SECONDS = 0.003
BATCH_SECONDS = 0.0002
# Of a longer result, about this many evenly spaced elements are compared.
COMPARED = 1 << 16

ONNX_DTYPES = {"f32": "FLOAT", "f16": "FLOAT16", "bf16": "BFLOAT16", "f64": "DOUBLE"}


@cache
def uniform() -> torch.Tensor:
    return torch.rand((1 << 24) + 1000, dtype=torch.float64, generator=torch.Generator().manual_seed(1))


def stored(spec: Input, position: int) -> torch.Tensor:
    count, dtype = prod(spec.stored_shape()), cases.DTYPES[spec.dtype]
    values = uniform()[101 * position :][:count]
    values = values.argsort() if spec.distinct else (values * (spec.high - spec.low)).add_(spec.low)
    if not dtype.is_floating_point:
        values = values > 0 if dtype == torch.bool else values.floor_()
    return values.to(dtype).view(spec.stored_shape())


def laid_out(tensor: torch.Tensor, layout: str) -> torch.Tensor:
    if layout == "transposed":
        return tensor.transpose(-1, -2)
    return tensor[..., ::2] if layout == "stepped" else tensor


def write(tensor: torch.Tensor, path: Path) -> str:
    tensor.reshape(-1).contiguous().view(torch.uint8).numpy().tofile(path)
    return str(path)


def write_model(case: Case, node: Node, path: Path) -> str:
    def port(index: int, spec: Input) -> Any:  # noqa: ANN401
        name = ONNX_DTYPES.get(spec.dtype, spec.dtype.replace("i", "INT").upper())
        return helper.make_tensor_value_info(f"x{index}", getattr(TensorProto, name), spec.shape)

    inputs = [port(index, spec) for index, spec in enumerate(case.inputs)]
    constants = [
        helper.make_tensor(f"c{index}", TensorProto.INT64, [len(values)], values)
        for index, values in enumerate(node.constants)
    ]
    only = helper.make_node(
        node.op_type, [value.name for value in inputs + constants], ["y"], **node.attributes
    )
    graph = helper.make_graph([only], "case", inputs, [helper.make_empty_tensor_value_info("y")], constants)
    path.write_bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]).SerializeToString()
    )
    return str(path)


def load(case: Case, folder: Path) -> tuple[dict[str, Any], Callable[[], Any]]:
    inputs, tensors = [], []
    for index, spec in enumerate(case.inputs):
        tensor = stored(spec, index)
        file = write(tensor, folder / f"input{index}")
        inputs.append({"file": file, "dtype": spec.dtype, "shape": tensor.shape, "layout": spec.layout})
        tensors.append(laid_out(tensor, spec.layout))
    call = partial(case.torch, *tensors)
    try:
        results = call()
    except NotImplementedError:
        return {"unsupported": True}, call
    if isinstance(results, torch.Tensor) and results.is_floating_point():
        # PyTorch overflows on the way to a finite half in a long `logsumexp`, and its long products drift.
        overflows = results.dtype == torch.float16 and results.isinf().any()
        if overflows or (case.op == "prod" and results.dtype == torch.float32):
            results = case.torch(*(x.double() if x.is_floating_point() else x for x in tensors)).to(
                results.dtype
            )
    expected = []
    for index, result in enumerate(results if isinstance(results, tuple) else [results]):
        step = result.numel() // COMPARED | 1
        file = write(result.reshape(-1)[::step].double(), folder / f"result{index}")
        expected.append({"file": None if case.is_random else file, "shape": result.shape, "step": step})
    model = case.node and write_model(case, case.node, folder / "model.onnx")
    described = {"attributes": case.attributes, "axes": case.axes, "model": model}
    return described | {"inputs": inputs, "expected": expected}, call


def seconds(call: Callable[[], Any]) -> float:
    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - start) / calls

    first = batch(1)
    if first > 4 * ROUND_SECONDS:
        return first
    calls, end = int(BATCH_SECONDS / first) + 1, time.perf_counter() + ROUND_SECONDS
    times = [batch(calls)]
    while time.perf_counter() < end or len(times) < 3:
        times.append(batch(calls))
    return statistics.median(times)


def wait_until_idle() -> None:
    """PyTorch's threads spin for a while after their work, on the cores that opsmith is timed on next."""
    for _ in range(50 if torch.get_num_threads() > 1 else 0):
        before = time.process_time()
        time.sleep(0.001)
        if time.process_time() - before < 0.0003:
            return


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(int(sys.argv[1]))
    torch.set_grad_enabled(False)
    makers = [cases.elementwise, cases.casts, cases.rowwise, cases.reductions, cases.scans_and_sorts]
    makers += [general.indexing, general.creation, general.products, general.quantization]
    makers += [general.vision, general.sequences]
    every = list({case.name(): case for make in makers for case in make()}.values())
    listed = [
        {"name": case.name(), "group": case.group, "op": case.op, "dtype": case.dtype} for case in every
    ]
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as folder:
        print(json.dumps({"cases": listed, "untimed": general.UNTIMED}), flush=True)
        for line in sys.stdin:
            answer: object
            if line.startswith("load"):
                answer, call = load(every[int(line.split()[1])], Path(folder))
            else:
                answer = seconds(call)
                wait_until_idle()
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
