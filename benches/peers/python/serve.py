"""Runs one Python peer for the benchmarks: `serve.py PEER THREADS`, with a line of JSON each way."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

EPS = 1e-5
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)
RATE = 0.1

Array = NDArray[np.float32]
Call = Callable[[], Any]


def pytorch(work: str, inputs: list[Array], threads: int) -> Call | None:
    """Eager PyTorch, with its fused kernels where it has them."""
    import torch
    from torch.nn import functional

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    assert torch.get_num_threads() == threads
    forms: dict[str, Callable[..., Any]] = {
        "Add": torch.add,
        "Chain": lambda a, b, c: torch.relu(a * b + c),
        "Reshape": lambda a: a.reshape(2, -1),
        "Sum": torch.sum,
        "Mish": functional.mish,
        "Swiglu": lambda gate, up: functional.silu(gate) * up,
        "RmsNorm": lambda x, weight: functional.rms_norm(x, weight.shape, weight, EPS),
        "AddTransposed": lambda a, b: a + b.T,
        "Gelu": functional.gelu,
        "Tanh": torch.tanh,
        "Softmax": lambda x: torch.softmax(x, -1),
        "RowSums": lambda x: x.sum(1),
        "ColumnSums": lambda x: x.sum(0),
        "Matmul": torch.matmul,
        "LogSumExp": lambda x: torch.logsumexp(x, -1),
        "AddRmsNorm": lambda x, r, weight: (functional.rms_norm(s := x + r, weight.shape, weight, EPS), s),
    }
    tensors = [torch.tensor(array) for array in inputs]
    if work == "Preprocess":
        image = ((tensors[0] + 4) * 32).to(torch.uint8)
        mean, deviation = (torch.tensor(values).view(3, 1, 1) for values in (MEAN, DEVIATION))
        return lambda: image.permute(2, 0, 1).contiguous().float().div_(255).sub_(mean).div_(deviation)
    if work == "Adam":
        weights, weights.grad = tensors
        optimizer = torch.optim.Adam([weights], lr=RATE, fused=True)
        return lambda: optimizer.step() or weights
    return partial(forms[work], *tensors)


def xla(work: str, inputs: list[Array], threads: int) -> Call | None:
    """XLA through `jax.jit`. It sizes its pool by the cores that the process may use."""
    import os

    import jax
    from jax import numpy as jnp

    assert len(os.sched_getaffinity(0)) == threads
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    forms: dict[str, Callable[..., Any]] = {
        "Add": lambda a, b: a + b,
        "Chain": lambda a, b, c: jax.nn.relu(a * b + c),
        "LongChain": lambda a, b: jnp.maximum(jnp.abs(jax.nn.relu(a * b + 0.5) * 1.5 - a), b) + a,
        "Reshape": lambda a: a.reshape(2, -1),
        "Sum": jnp.sum,
        "Mish": lambda x: x * jnp.tanh(jnp.log1p(jnp.exp(x))),
        "Swiglu": lambda gate, up: gate / (1.0 + jnp.exp(-gate)) * up,
        "RmsNorm": lambda x, weight: x * weight * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + EPS),
        "AddTransposed": lambda a, b: a + b.T,
        "Gelu": partial(jax.nn.gelu, approximate=False),
        "Tanh": jnp.tanh,
        "Softmax": jax.nn.softmax,
        "RowSums": lambda x: x.sum(1),
        "ColumnSums": lambda x: x.sum(0),
        "Matmul": jnp.matmul,
    }
    compiled, arrays = jax.jit(forms[work]), [jnp.array(array) for array in inputs]
    return lambda: compiled(*arrays).block_until_ready()


def onnxruntime(work: str, inputs: list[Array], threads: int) -> Call | None:
    """ONNX Runtime, for the work that is one node of one input."""
    from onnx import TensorProto, helper
    from whole_models import session

    if work not in ("Gelu", "Tanh", "Softmax"):
        return None
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, inputs[0].shape) for name in "xy")
    graph = helper.make_graph([helper.make_node(work, ["x"], ["y"])], work, [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    return partial(session(model.SerializeToString(), threads).run, None, {"x": inputs[0]})


def elapsed_ns(call: Call, calls: int) -> int:
    """How long `calls` calls take."""
    start = time.perf_counter_ns()
    for _ in range(calls):
        call()
    return time.perf_counter_ns() - start


def main() -> None:
    """Answers requests until the input ends."""
    prepare = {"PyTorch": pytorch, "XLA": xla, "ONNX Runtime": onnxruntime}[sys.argv[1]]
    call: Call | None = None
    model: Any = None
    for line in sys.stdin:
        request = json.loads(line)
        reply: Any
        if "prepare" in request:
            inputs = [np.array(values, np.float32).reshape(shape) for shape, values in request["inputs"]]
            call = prepare(request["prepare"], inputs, int(sys.argv[2]))
            reply = call is not None
        elif "model" in request:
            from whole_models import Model

            model = Model(request["model"], int(sys.argv[2]))
            call, reply = model.call(request["inputs"], request["is_cold"]), True
        elif "demand" in request:
            from whole_models import demand

            reply = demand(request["demand"], request["inputs"])
        elif "time_each" in request:
            calls = [model.call(inputs, is_cold=False) for inputs in request["time_each"]]
            reply = sum(elapsed_ns(each, 1) for each in calls)
        elif "peak" in request:
            reply = model.peak()
        else:
            assert call is not None
            reply = elapsed_ns(call, request["time"]) if "time" in request else np.ravel(call()).tolist()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
