"""Running a network in torch, as on a GPU."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from resight.common.errors import ResightError, first_sentence
from resight.models.runtime.blueprint import Batch, Blueprint
from resight.models.runtime.torch_compiler import CompiledModule, can_compile

# One lock serves all networks. Leaving autocast while another thread compiles under it deadlocks
# on torch's cache of casts, and Metal aborts the process if two threads use MPS at once.
_torch_lock = threading.Lock()


class EagerNetwork:
    """With `shortcuts`, a network known to tolerate 16 bits is run in them, and compiled."""

    batch_size = 8

    def __init__(self, blueprint: Blueprint, device: str, shortcuts: bool = False) -> None:
        self._device = device
        self._half = shortcuts and blueprint.bfloat16
        self._compiled = self._half and can_compile()
        self.precision = "float16" if self._half else "float32"
        with self._using_device():
            module = blueprint.build().eval().to(device)
            self._forward = CompiledModule(module, blueprint.name) if self._compiled else module

    def __call__(self, *inputs: Batch) -> tuple[Batch, ...]:
        parts = []
        for start in range(0, len(inputs[0]), self.batch_size):
            with self._using_device():
                parts.append(self._run([x[start : start + self.batch_size] for x in inputs]))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def _run(self, inputs: list[Batch]) -> list[Batch]:
        count = len(inputs[0])
        # Each shape is compiled anew, so a batch is either one sample or filled up with repeats.
        rows = np.arange(self.batch_size if self._compiled and count > 1 else count) % count
        tensors = [torch.from_numpy(x[rows]).to(self._device) for x in inputs]
        with (
            torch.inference_mode(),
            torch.autocast(self._device, torch.float16, enabled=self._half),
            # By default cuDNN rounds float32 to TF32, which is no finer than float16.
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
        ):
            outputs = self._forward(*tensors)
        if isinstance(outputs, torch.Tensor):
            outputs = (outputs,)
        widened = (x.float() if x.dtype == torch.float16 else x for x in outputs)
        return [output[:count].cpu().numpy() for output in widened]

    @contextmanager
    def _using_device(self) -> Iterator[None]:
        """Hold the lock, and explain a GPU that is full or lacks an operation."""
        try:
            with _torch_lock:
                yield
        except torch.OutOfMemoryError as error:
            raise ResightError(
                f"the {self._device} device is out of memory: "
                "free some, lower detector.size, or set runtime.device to cpu"
            ) from error
        except RuntimeError as error:
            if self._device == "cpu":
                raise
            raise ResightError(
                f"a network failed on {self._device} ({first_sentence(error)}): "
                "set runtime.device to cpu"
            ) from error
