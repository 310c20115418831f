"""The one way in which networks are run: compiled by OpenVINO on a CPU, in torch on a GPU.

def build() -> "nn.Module":      # called only when needed, so import torch in here
    from resight.models.example.network import load
    return load(file)

network = load_network(Blueprint("Example", content_hash(file), build), runtime)
scores, boxes = network(images)  # numpy batches in, a tuple of numpy batches out
"""

import ctypes
import sys

from resight.configs.errors import ResightError
from resight.configs.schema import Device, RuntimeConfig
from resight.models.runtime.blueprint import Blueprint, Network, Ranges

__all__ = ["Blueprint", "Network", "Ranges", "choose_device", "load_network"]


def load_network(blueprint: Blueprint, runtime: RuntimeConfig) -> Network:
    """Return the network, ready to call. On a CPU, the first call ever converts it."""
    device = choose_device(runtime.device)
    if device == "cpu":
        from resight.models.runtime.compiled import CompiledNetwork

        return CompiledNetwork(blueprint, runtime.precision)
    from resight.models.runtime.eager import EagerNetwork

    return EagerNetwork(blueprint, device, device == "cuda" and runtime.precision == "auto")


def choose_device(wanted: Device) -> str:
    """Return `cpu`, `cuda` or `mps`, importing torch only if there may be a GPU."""
    if wanted == "cpu" or (wanted == "auto" and not _has_gpu_driver()):
        return "cpu"
    import torch

    usable = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if wanted == "auto":
        return next((device for device in usable if usable[device]), "cpu")
    if not usable[wanted]:
        raise ResightError(f"torch finds no {wanted} device: set runtime.device to auto or cpu")
    return wanted


def _has_gpu_driver() -> bool:
    if sys.platform == "darwin":
        return True
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
