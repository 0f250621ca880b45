"""Times opsmith beside PyTorch on one GPU, and prints a table with each target's verdict."""

import argparse
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

ROUNDS = 3
BATCHES = 7
BATCH_SECONDS = 0.01


@dataclass(frozen=True)
class Case:
    """One piece of work. `main.rs` has the same under the same name."""

    name: str
    formula: Callable[[Tensor, Tensor], Tensor]
    # How many matrices it reads and writes, where it should run at the speed of memory.
    traffic: int = 0
    # The least that eager PyTorch's time over ours may be.
    speedup: float = 0
    # Whether it must be no slower than torch.compile.
    compiled: bool = False


def mish(x: Tensor, _: Tensor) -> Tensor:
    return x * x.exp().log1p().tanh()


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return gate / (1 + (-gate).exp()) * up


def rms_norm(x: Tensor, weights: Tensor) -> Tensor:
    return x * weights[0] / ((x * x).mean(-1, keepdim=True) + 1e-5).sqrt()


def layers(x: Tensor, weight: Tensor) -> Tensor:
    for _ in range(16):
        x = (x @ weight * 0.1).tanh()
    return x


# A user's op is held against the same formula in PyTorch, and a standard op against PyTorch's own.
CASES = [
    Case("add", torch.add, 3),
    Case("add f16", torch.add, 3),
    Case("add transposed", lambda a, b: a + b.T, 3),
    Case("gelu", lambda a, _: functional.gelu(a), 2),
    Case("softmax", lambda a, _: a.softmax(-1), 2),
    Case("mish", mish, 2, 2, True),
    Case("swiglu", swiglu, 3, 2, True),
    Case("swiglu f16", swiglu, 3, 2, True),
    Case("rms_norm", rms_norm, 2, 2, True),
    Case("rms_norm f16", rms_norm, 2, 2, True),
    Case("traced chain", lambda a, b: (a * b + a).relu(), 3, 2, True),
    Case("row sums", lambda a, _: a.sum(1)),
    Case("column sums", lambda a, _: a.sum(0)),
    Case("matmul", torch.matmul),
    Case("small add", torch.add, speedup=2),
    Case("small layers", layers),
]


def inputs(name: str, side: int, device: str) -> list[Tensor]:
    shapes = {"small add": [8], "small layers": [32, 32], "matmul": [side // 2] * 2}
    shape = shapes.get(name, [side] * 2)
    positions = torch.arange(math.prod(shape), device=device).reshape(shape)
    dtype = torch.float16 if name.endswith(" f16") else torch.float32
    return [((positions * step % 1009).float() / 252 - 2).to(dtype) for step in (7, 11)]


def median_seconds(call: Callable[[], Tensor], device: str) -> float:
    def wait() -> float:
        torch.get_device_module(device).synchronize()
        return time.perf_counter()

    def timed(calls: int) -> float:
        start = wait()
        for _ in range(calls):
            call()
        return (wait() - start) / calls

    timed(3)
    calls = math.ceil(BATCH_SECONDS / timed(10))
    return statistics.median(timed(calls) for _ in range(BATCHES))


def try_compile(case: Case, tensors: list[Tensor]) -> Callable[[], Tensor] | None:
    """torch.compile needs Triton and a C compiler, which the machine may lack."""
    call: Callable[[], Tensor] = partial(torch.compile(case.formula, dynamic=False), *tensors)
    try:
        call()
    except RuntimeError as error:
        print(f"torch.compile fails on {case.name}: {str(error).splitlines()[0]}", file=sys.stderr)
        return None
    return call


def row(case: Case, ask: Callable[[str], str], side: int, device: str, bandwidth: float) -> str:
    tensors = inputs(case.name, side, device)
    eager = partial(case.formula, *tensors)
    peers = [eager, try_compile(case, tensors) if case.compiled else None]
    wanted = eager().double().abs().sum().item()
    best = [math.inf] * 3
    for _ in range(ROUNDS):
        seconds, magnitude = map(float, ask(case.name).split())
        if not math.isclose(magnitude, wanted, rel_tol=2e-3):
            sys.exit(f"{case.name}: opsmith's magnitudes sum to {magnitude}, and PyTorch's to {wanted}")
        times = [seconds] + [median_seconds(peer, device) if peer else math.inf for peer in peers]
        best = [min(pair) for pair in zip(best, times, strict=True)]
    ours, plain, compiled = best
    share = case.traffic * tensors[0].nbytes / ours / bandwidth

    def judged(text: str, value: float, least: float) -> str:
        return text if value >= least else f"{text} (missed)"

    cells = [
        case.name,
        f"{ours * 1e6:.1f}",
        judged(f"{share:.0%}", share, 0.85) if case.traffic else "",
        judged(f"{plain / ours:.2f}x", plain / ours, case.speedup),
        judged(f"{compiled / ours:.2f}x", compiled / ours, 1) if compiled < math.inf else "",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the build of benches/gpu/main.rs")
    parser.add_argument("--side", type=int, default=8192, help="the extents of the large matrices")
    parser.add_argument("--device", default="cuda", help="PyTorch's device; cpu only tries this script out")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    torch.set_float32_matmul_precision("highest")

    source, target = inputs("copy", options.side, options.device)
    copy = min(median_seconds(partial(target.copy_, source), options.device) for _ in range(ROUNDS))
    bandwidth = 2 * source.nbytes / copy
    command = [options.program, str(options.side)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ours:

        def ask(name: str | None) -> str:
            assert ours.stdin and ours.stdout
            if name:
                print(name, file=ours.stdin, flush=True)
            return ours.stdout.readline().strip() or sys.exit("opsmith's side has stopped")

        print(f"{ask(None)}; PyTorch {torch.__version__} on {options.device}")
        print(f"Matrices of {options.side} x {options.side}; a copy moves {bandwidth / 1e9:.0f} GB/s.\n")
        print("| work | opsmith, µs | of a copy's speed | against eager | against torch.compile |")
        print("|---|--:|--:|--:|--:|")
        for case in CASES:
            print(row(case, ask, options.side, options.device, bandwidth), flush=True)


if __name__ == "__main__":
    main()
