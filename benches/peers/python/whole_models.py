"""Model files in ONNX Runtime: their runs, their memory, and the work that they cannot avoid."""

import json
import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

# The name, the shape and the elements of each input.
Inputs = list[tuple[str, list[int], list[float]]]

DTYPES = {"tensor(float)": np.float32, "tensor(int32)": np.int32, "tensor(int64)": np.int64}


def session(
    model: str | bytes, threads: int, options: ort.SessionOptions | None = None
) -> ort.InferenceSession:
    """A session, with the default optimisations unless `options` says otherwise."""
    options = options or ort.SessionOptions()
    options.intra_op_num_threads = threads
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def feed(loaded: ort.InferenceSession, inputs: Inputs) -> dict[str, Any]:
    """The inputs as arrays of the dtypes that the model declares."""
    dtypes = {declared.name: DTYPES[declared.type] for declared in loaded.get_inputs()}
    return {name: np.array(values, dtypes[name]).reshape(shape) for name, shape, values in inputs}


def peak_bytes() -> int:
    """The most resident memory that this process has held."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


class Model:
    """A loaded model."""

    def __init__(self, path: str, threads: int) -> None:
        # This makes Linux forget the peak.
        Path("/proc/self/clear_refs").write_text("5")
        self.before = peak_bytes()
        self.load = partial(session, path, threads)
        self.loaded = self.load()

    def call(self, inputs: Inputs, is_cold: bool) -> Callable[[], Any]:
        """Gives the first output. A cold call loads the model again."""
        arrays = feed(self.loaded, inputs)
        return lambda: (self.load() if is_cold else self.loaded).run(None, arrays)[0]

    def peak(self) -> int:
        """By how many bytes the peak has grown since before the model was loaded."""
        return peak_bytes() - self.before


def node_demand(op: str, inputs: list[list[int]], output: list[int]) -> tuple[int, int]:
    """The multiply-adds of `f32` that a node is worth, and the bytes of its weights."""
    size = math.prod
    match op:
        case "MatMul":
            return size(output) * inputs[0][-1], 4 * size(inputs[1]) if len(inputs[1]) == 2 else 0
        case "Gemm":
            return output[0] * size(inputs[1]), 4 * size(inputs[1])
        case "MatMulInteger":
            # One instruction multiplies twice as many 16-bit integers as floats.
            return size(output) * inputs[0][-1] // 2, size(inputs[1])
        case "Conv" | "ConvTranspose":
            return size(output if op == "Conv" else inputs[0]) * size(inputs[1][1:]), 4 * size(inputs[1])
        case "LSTM" | "GRU" | "RNN":
            weights = size(inputs[1]) + size(inputs[2])
            return size(inputs[0][:2]) * weights, 4 * weights
    return 0, 0


def demand(path: str, inputs: Inputs) -> list[int]:
    """The sums of `node_demand` over the nodes that run, whose shapes come from a profile."""
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        # A packed weight is missing from the profile.
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        loaded = session(path, 1, options)
        loaded.run(None, feed(loaded, inputs))
        events = [event["args"] for event in json.loads(Path(loaded.end_profiling()).read_text())]

    def shapes(listed: list[dict[str, list[int]]]) -> list[list[int]]:
        return [shape for typed in listed for shape in typed.values()]

    demands = [
        node_demand(node["op_name"], shapes(node["input_type_shape"]), shapes(node["output_type_shape"])[0])
        for node in events
        if node.get("output_type_shape")
    ]
    return [sum(column) for column in zip(*demands, strict=True)]
