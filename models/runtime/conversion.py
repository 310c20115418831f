"""From a torch module to an OpenVINO graph, in int8 where ranges are given."""

import inspect
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.export import Dim

from resight.models.runtime.blueprint import Rounding, Signature
from resight.models.runtime.quantisation import quantise
from resight.models.runtime.silent_openvino import ov


def convert(
    module: nn.Module, signature: Signature, any_size: bool, int8: Rounding | None
) -> ov.Model:
    if int8:
        quantise(module, *int8)
    example = tuple(torch.from_numpy(np.zeros(shape, kind)) for kind, shape in signature)
    shapes = [[1] + [-1 if any_size else n for n in shape[1:]] for _, shape in signature]
    free = tuple({axis: Dim.AUTO for axis, n in enumerate(shape) if n < 0} for shape in shapes)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.export.export(module, example, dynamic_shapes=free)
        return ov.convert_model(program, input=[ov.PartialShape(shape) for shape in shapes])


def source_files(module: nn.Module) -> set[Path]:
    """Return the files whose change would make a conversion of `module` stale.

    They define its classes or this conversion, or a function or class that those files import.
    """
    homes = {sys.modules[code.__module__] for code in (convert, *map(type, module.modules()))}
    imported = [value for home in homes for value in vars(home).values() if callable(value)]
    homes |= {home for home in map(inspect.getmodule, imported) if home}
    return {Path(getattr(home, "__file__", "")) for home in homes}
