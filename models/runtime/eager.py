"""Running a network in plain torch, as on a GPU."""

import numpy as np
import torch

from resight.models.runtime.blueprint import Batch, Blueprint


class EagerNetwork:
    precision = "float32"
    batch_size = 4

    def __init__(self, blueprint: Blueprint, device: str) -> None:
        self._module = blueprint.build().eval().to(device)
        self._device = device

    @torch.inference_mode()
    def __call__(self, *inputs: Batch) -> tuple[Batch, ...]:
        tensors = (torch.tensor(np.ascontiguousarray(x), device=self._device) for x in inputs)
        outputs = self._module(*tensors)
        if isinstance(outputs, torch.Tensor):
            outputs = (outputs,)
        return tuple(output.cpu().numpy() for output in outputs)
