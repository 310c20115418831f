"""Choosing a device that works. torch is imported only if there may be a GPU."""

import ctypes
import logging
import sys
import warnings
from functools import cache

from resight.common.errors import ResightError, first_sentence
from resight.configs.schema import Device

logger = logging.getLogger(__name__)


@cache
def choose_device(wanted: Device) -> str:
    """Return `cpu`, `cuda` or `mps`. Raise `ResightError` if a device that is named cannot work.

    `auto` never takes MPS, where the operations that torch offers vary with its release and with
    that of macOS.
    """
    if wanted == "auto":
        return "cuda" if _has_cuda_driver() and _has_working_card() else "cpu"
    if wanted != "cpu" and (fault := _try_device(wanted)):
        raise ResightError(
            f"torch cannot use {wanted} ({fault}): set runtime.device to auto or cpu"
        )
    return wanted


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _has_working_card() -> bool:
    import torch

    if not torch.cuda.device_count():
        return False
    if fault := _try_device("cuda"):
        logger.warning("running on the CPU, since torch cannot use the GPU: %s", fault)
    return not fault


def _try_device(device: str) -> str | None:
    """Run a convolution and a matrix product, and return why that failed, if it did.

    `torch.cuda.is_available` is true even of a card that this build of torch has no kernels for.
    """
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(8, 8, 3, 3, device=device)
            sums = torch.conv2d(ones, ones).flatten(1)
            (sums @ sums).cpu()
    except Exception as error:  # the kind depends on the build, the driver and the card
        return first_sentence(error)
    return None
