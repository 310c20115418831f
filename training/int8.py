"""Recording the ranges with which a trained backbone runs in int8."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from resight.models.interface import Image

# A whole block is named in place of its first convolution, so that the shortcut shares its bytes.
BACKBONE = re.compile(r"\w+\.backbone\.(conv1|maxpool|layer\d\.\d+(\.conv[23])?)")
HEADROOM = 1.15  # times the extremes seen: clipping costs more accuracy than coarser steps do


def measure_ranges(
    network: nn.Module, images: Iterable[Image], parts: re.Pattern[str] = BACKBONE
) -> dict[str, tuple[float, float]]:
    """The extremes of the inputs of the named `parts`, in a network that takes pixels."""
    extremes: dict[str, list[float]] = defaultdict(list)
    device = next(network.parameters()).device

    def record(name: str, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        extremes[name] += [round(HEADROOM * float(value), 3) for value in inputs[0].aminmax()]

    with ExitStack() as hooks, torch.inference_mode():
        for name, part in network.named_modules():
            if parts.fullmatch(name):
                hooks.enter_context(part.register_forward_pre_hook(partial(record, name)))
        for image in images:
            network(torch.from_numpy(image[None]).to(device))
    return {name: (min(values), max(values)) for name, values in extremes.items()}
