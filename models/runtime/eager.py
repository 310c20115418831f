"""Running a network in torch, as on a GPU."""

import shutil
import threading
from importlib.util import find_spec

import numpy as np
import torch

from resight.models.runtime.blueprint import Batch, Blueprint


class EagerNetwork:
    """With `shortcuts`, a network known to tolerate 16 bits is run in them, and compiled."""

    batch_size = 8

    def __init__(self, blueprint: Blueprint, device: str, shortcuts: bool = False) -> None:
        self._module = blueprint.build().eval().to(device)
        self._device = device
        self._turn = threading.Lock()  # torch's compiler is not safe across threads
        self._half = shortcuts and blueprint.bfloat16
        self._compiled = self._half and _can_compile()
        if self._compiled:
            self._module.compile(dynamic=False)
        self.precision = "float16" if self._half else "float32"

    def __call__(self, *inputs: Batch) -> tuple[Batch, ...]:
        starts = range(0, len(inputs[0]), self.batch_size)
        parts = [self._run([x[at : at + self.batch_size] for x in inputs]) for at in starts]
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def _run(self, inputs: list[Batch]) -> list[Batch]:
        count = len(inputs[0])
        # Each shape is compiled anew, so a batch is either one sample or filled up with repeats.
        rows = np.arange(self.batch_size if self._compiled and count > 1 else count) % count
        tensors = [torch.from_numpy(x[rows]).to(self._device) for x in inputs]
        half = torch.autocast(self._device, torch.float16, enabled=self._half)
        with self._turn, torch.inference_mode(), half:
            outputs = self._module(*tensors)
        if isinstance(outputs, torch.Tensor):
            outputs = (outputs,)
        widened = (x.float() if x.dtype == torch.float16 else x for x in outputs)
        return [output[:count].cpu().numpy() for output in widened]


def _can_compile() -> bool:
    """torch's compiler needs Triton, which it lacks on Windows, and Triton needs a C compiler."""
    return bool(find_spec("triton") and (shutil.which("gcc") or shutil.which("clang")))
