"""Writes common architectures with random weights as ONNX test folders: `networks.py FOLDER`."""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import Module, functional


def formula(forward: Callable[..., Tensor], *parts: Module) -> Module:
    """A module that calls `forward` with its input and `parts`."""
    module = nn.ModuleList(parts)
    module.forward = lambda x: forward(x, *parts)
    return module


def layer(
    inputs: int, outputs: int, kernel: int, then: type[Module], stride: int = 1, groups: int = 1
) -> Module:
    """A convolution, a batch norm and an activation."""
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), then())


def residual(body: Module, shortcut: Module) -> Module:
    """The sum of two branches."""
    return formula(lambda x, first, second: first(x) + second(x), body, shortcut)


def classifier(layers: list[Module], channels: int) -> Module:
    """The layers, a pool and 1,000 classes."""
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


def resnet(depths: list[int], has_bottlenecks: bool) -> Module:
    """A ResNet with this many blocks in each stage."""
    layers, channels = [layer(3, 64, 7, nn.ReLU, 2), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        for block in range(depth):
            width, stride = 64 << stage, 2 if stage > 0 and block == 0 else 1
            outputs = 4 * width if has_bottlenecks else width
            if has_bottlenecks:
                body = [layer(channels, width, 1, nn.ReLU), layer(width, width, 3, nn.ReLU, stride)]
            else:
                body = [layer(channels, width, 3, nn.ReLU, stride)]
            body.append(layer(width, outputs, 1 if has_bottlenecks else 3, nn.Identity))
            shortcut = (
                nn.Identity() if channels == outputs else layer(channels, outputs, 1, nn.Identity, stride)
            )
            layers += [residual(nn.Sequential(*body), shortcut), nn.ReLU()]
            channels = outputs
    return classifier(layers, channels)


def mobilenet() -> Module:
    """MobileNetV2."""
    layers, channels = [layer(3, 32, 3, nn.ReLU6, 2)], 32
    for outputs, depth, first_stride in (
        (16, 1, 1),
        (24, 2, 2),
        (32, 3, 2),
        (64, 4, 2),
        (96, 3, 1),
        (160, 3, 2),
        (320, 1, 1),
    ):
        for stride in [first_stride] + [1] * (depth - 1):
            wide = channels if outputs == 16 else 6 * channels
            body = nn.Sequential(
                layer(channels, wide, 1, nn.ReLU6) if wide > channels else nn.Identity(),
                layer(wide, wide, 3, nn.ReLU6, stride, groups=wide),
                layer(wide, outputs, 1, nn.Identity),
            )
            layers.append(residual(body, nn.Identity()) if channels == outputs else body)
            channels = outputs
    return classifier([*layers, layer(channels, 1280, 1, nn.ReLU6)], 1280)


def transformer(width: int, blocks: int) -> Module:
    """Blocks of attention, with heads of 64, and a perceptron."""

    def attend(x: Tensor, project: Module) -> Tensor:
        q, k, v = project(x).reshape(*x.shape[:2], 3, -1, 64).permute(2, 0, 3, 1, 4).unbind(0)
        return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)

    def block() -> Module:
        attention = [formula(attend, nn.Linear(width, 3 * width)), nn.Linear(width, width)]
        perceptron = [nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)]
        branches = (nn.Sequential(nn.LayerNorm(width), *branch) for branch in (attention, perceptron))
        return nn.Sequential(*(residual(branch, nn.Identity()) for branch in branches))

    return nn.Sequential(*(block() for _ in range(blocks)))


def vision_transformer() -> Module:
    """ViT-Tiny's patches and blocks."""
    patches = formula(lambda x, cut: cut(x).flatten(2).transpose(1, 2), nn.Conv2d(3, 192, 16, 16))
    return nn.Sequential(patches, transformer(192, 12))


IMAGE = (1, 3, 224, 224)

NETWORKS: dict[str, tuple[Callable[[], Module], tuple[int, ...]]] = {
    "resnet-18": (lambda: resnet([2, 2, 2, 2], has_bottlenecks=False), IMAGE),
    "resnet-50": (lambda: resnet([3, 4, 6, 3], has_bottlenecks=True), IMAGE),
    "mobilenet": (mobilenet, IMAGE),
    "vit": (vision_transformer, IMAGE),
    "one-token": (lambda: transformer(768, 3), (1, 1, 768)),
    "lstm": (
        lambda: formula(lambda x, lstm: lstm(x)[0], nn.LSTM(80, 256, 2, bidirectional=True)),
        (100, 1, 80),
    ),
}


def main() -> None:
    """Writes those that are missing."""
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    for name, (make, shape) in NETWORKS.items():
        folder = Path(sys.argv[1], name)
        if (folder / "model.onnx").exists():
            continue
        torch.manual_seed(1)
        network, x = make(), torch.randn(shape)
        # One pass in training mode sets each batch norm, or the values would fade away with depth.
        for module in network.modules():
            module.momentum = 1.0
        network(x)
        (folder / "test_data_set_0").mkdir(parents=True, exist_ok=True)
        onnx.save_tensor(numpy_helper.from_array(x.numpy()), folder / "test_data_set_0/input_0.pb")
        torch.onnx.export(network.eval(), (x,), folder / "model.onnx", dynamo=False, opset_version=17)


if __name__ == "__main__":
    main()
