"""What this processor can do."""

import platform
from functools import cache

import numpy as np

from resight.models.runtime.cores import core_limit
from resight.models.runtime.silent_openvino import ov

core = ov.Core()

# OpenVINO sets up its bridge to numpy on first use, holding a C++ lock while it gives up the GIL.
# Two threads that get there together deadlock, so the first use is made here, on import.
_ = ov.Tensor(np.zeros(1, np.uint8)).data


def usable_cores() -> int:
    present = core.get_property("CPU", "RANGE_FOR_STREAMS")[1]
    return min(present, core_limit() or present)


def has_bfloat16() -> bool:
    return "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@cache
def int8_peak() -> int | None:
    """The largest integer weight that this processor multiplies exactly, or None for no int8.

    Without VNNI, pairs of products are summed in 16 bits and silently clipped, so weights give up
    a bit. OpenVINO does not tell the two apart. Accuracy has been measured on x86 alone.
    """
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return None
    return next(filter(_is_exact, (127, 64)), None)


def _is_exact(weight: int) -> bool:
    """Try a convolution of the largest bytes with this weight."""
    ops, shape = ov.opset13, (1, 64, 1, 1)

    def rounded(values: ov.Node, low: int, high: int) -> ov.Node:
        return ops.fake_quantize(values, *map(np.float32, (low, high) * 2), high - low + 1)

    pixels = ops.parameter(shape, np.float32)
    kernel = ops.constant(np.full(shape, weight, np.float32))
    total = ops.convolution(
        rounded(pixels, 0, 255), rounded(kernel, -127, 127), [1, 1], [0, 0], [0, 0], [1, 1]
    )
    probe = core.compile_model(
        ov.Model(total, [pixels]), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    return probe(np.full(shape, 255, np.float32))[0].item() == 64 * 255 * weight
