"""From a torch module to an OpenVINO graph, in int8 where ranges are given."""

import inspect
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from resight.models.runtime.blueprint import Ranges
from resight.models.runtime.graphs import Signature
from resight.models.runtime.silent_openvino import ov


def convert(
    module: nn.Module, signature: Signature, any_size: bool, ranges: Ranges | None
) -> "ov.Model":
    if ranges:
        quantise(module, ranges)
    example = tuple(torch.from_numpy(np.zeros(shape, kind)) for kind, shape in signature)
    shapes = [[1] + [-1 if any_size else n for n in shape[1:]] for _, shape in signature]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(module, example, check_trace=False)
        inputs = [(ov.PartialShape(s), x.dtype) for s, x in zip(shapes, example, strict=True)]
        return ov.convert_model(traced, example_input=example, input=inputs)


def source_files(module: nn.Module) -> set[Path]:
    """Return the files whose change would make a conversion of `module` stale."""
    return {Path(__file__), *(Path(inspect.getfile(type(part))) for part in module.modules())}


def quantise(module: nn.Module, ranges: Ranges) -> None:
    """Round the input of each submodule in `ranges` to 8 bits, and the weights within it.

    The module still computes in floats. OpenVINO sees the rounding and picks integer kernels.
    """
    layers: set[nn.Module] = set()
    for name, (low, high) in ranges.items():
        part = module.get_submodule(name)
        part.register_forward_pre_hook(_InputRounding(low, high))
        layers.update(p for p in part.modules() if isinstance(p, nn.Conv2d | nn.Linear))
    for layer in layers:
        nn.utils.parametrize.register_parametrization(layer, "weight", _WeightRounding(layer))


class _InputRounding:
    def __init__(self, low: float, high: float) -> None:
        # Signed ranges are symmetric, because a zero point costs time in every kernel.
        self.levels = (-128, 127) if low < 0 else (0, 255)
        self.step = max(-low, high) / self.levels[1]

    def __call__(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        rounded = torch.fake_quantize_per_tensor_affine(inputs[0], self.step, 0, *self.levels)
        return (rounded, *inputs[1:])


class _WeightRounding(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        peaks = layer.get_parameter("weight").detach().flatten(1).abs().amax(1)
        self.steps = nn.Buffer(peaks.clamp(min=1e-12) / 127)
        self.zeros = nn.Buffer(torch.zeros_like(peaks, dtype=torch.int32))

    def forward(self, weight: Tensor) -> Tensor:
        return torch.fake_quantize_per_channel_affine(weight, self.steps, self.zeros, 0, -127, 127)
