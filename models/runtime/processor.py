"""What this processor can do."""

import platform
from functools import cache

import numpy as np

from resight.models.runtime.silent_openvino import ov

core = ov.Core()


def usable_cores() -> int:
    return core.get_property("CPU", "RANGE_FOR_STREAMS")[1]


def has_bfloat16() -> bool:
    return "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@cache
def has_exact_int8() -> bool:
    """Whether int8 gives the accuracy that was measured, which was on x86 with VNNI.

    Without VNNI, pairs of products are summed in 16 bits and silently clipped. OpenVINO does not
    tell the two apart, so try a convolution of the largest bytes.
    """
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    ops, shape = ov.opset13, (1, 64, 1, 1)

    def rounded(values: "ov.Node", low: int, high: int) -> "ov.Node":
        return ops.fake_quantize(values, *map(np.float32, (low, high) * 2), high - low + 1)

    pixels = ops.parameter(shape, np.float32)
    kernel = ops.constant(np.full(shape, 127, np.float32))
    total = ops.convolution(
        rounded(pixels, 0, 255), rounded(kernel, -127, 127), [1, 1], [0, 0], [0, 0], [1, 1]
    )
    probe = core.compile_model(
        ov.Model(total, [pixels]), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    return probe(np.full(shape, 255, np.float32))[0].item() == 64 * 255 * 127
