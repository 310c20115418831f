"""Rounding a module to 8 bits.

The module still computes in floats. OpenVINO sees the rounding and picks integer kernels.
"""

import torch
from torch import Tensor, nn

from resight.models.runtime.blueprint import Ranges


@torch.library.register_fake("aten::fake_quantize_per_tensor_affine_cachemask")
@torch.library.register_fake("aten::fake_quantize_per_channel_affine_cachemask")
def _shapes_of_rounding(values: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    """`torch.export` needs the shapes that these two operators give, and torch does not say."""
    return torch.empty_like(values), torch.empty_like(values, dtype=torch.bool)


def quantise(module: nn.Module, ranges: Ranges, peak: int) -> None:
    """Round the input of each submodule in `ranges`, and the weights of the layers within it."""
    layers: set[nn.Module] = set()
    for name, (low, high) in ranges.items():
        part = module.get_submodule(name)
        part.register_forward_pre_hook(_InputRounding(low, high))
        layers.update(p for p in part.modules() if isinstance(p, nn.Conv2d | nn.Linear))
    for layer in layers:
        weight = layer.get_parameter("weight").data
        steps = weight.flatten(1).abs().amax(1).clamp(min=1e-12) / peak
        kernels = weight.view(*weight.shape[:2], -1)
        kernels.copy_(round_balanced(kernels / steps[:, None, None]) * steps[:, None, None])
        nn.utils.parametrize.register_parametrization(layer, "weight", _WeightRounding(steps))


def round_balanced(kernels: Tensor) -> Tensor:
    """Round (outputs, inputs, taps) so that errors cancel in each kernel and each output channel.

    Neighbouring activations are alike and mostly positive, so it is the sum of the errors that
    matters. The idea is SQuant's (Guo et al., 2022), and needs no data.
    """
    sums = kernels.sum(2)
    return _round_to_total(kernels, _round_to_total(sums, sums.sum(1).round()))


def _round_to_total(values: Tensor, totals: Tensor) -> Tensor:
    """Round along the last axis by largest remainder, so that each row sums to its total."""
    floors = values.floor()
    ranks = (floors - values).argsort(stable=True).argsort()
    return floors + (ranks < (totals - floors.sum(-1))[..., None])


class _InputRounding:
    def __init__(self, low: float, high: float) -> None:
        # Signed ranges are symmetric, because a zero point costs time in every kernel.
        self.levels = (-128, 127) if low < 0 else (0, 255)
        self.step = max(-low, high) / self.levels[1]

    def __call__(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        rounded = torch.fake_quantize_per_tensor_affine(inputs[0], self.step, 0, *self.levels)
        return (rounded, *inputs[1:])


class _WeightRounding(nn.Module):
    def __init__(self, steps: Tensor) -> None:
        super().__init__()
        self.steps = nn.Buffer(steps)
        self.zeros = nn.Buffer(torch.zeros_like(steps, dtype=torch.int32))

    def forward(self, weight: Tensor) -> Tensor:
        return torch.fake_quantize_per_channel_affine(weight, self.steps, self.zeros, 0, -127, 127)
