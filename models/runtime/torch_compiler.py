"""torch's compiler, where it works. A network runs without it too, only more slowly."""

import logging
import os
import shutil
import sysconfig
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from resight.common.errors import first_sentence

logger = logging.getLogger(__name__)


def can_compile() -> bool:
    """Whether Triton is here, with the C compiler and the header that it builds its launcher by."""
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    header = Path(sysconfig.get_path("include"), "Python.h")
    return bool(find_spec("triton")) and any(map(shutil.which, compilers)) and header.is_file()


class CompiledModule:
    """Compiles a module for each shape of input. After a failure, it runs the module as it is."""

    def __init__(self, module: nn.Module, name: str) -> None:
        self._module, self._name = module, name
        self._compiled: Callable[..., Any] | None = torch.compile(module, dynamic=False)

    def __call__(self, *inputs: Tensor) -> Any:
        if self._compiled is None:
            return self._module(*inputs)
        try:
            return self._compiled(*inputs)
        except Exception as error:  # of every kind: from Triton, the C compiler or a full disk
            outputs = self._module(*inputs)  # if this fails too, the compiler was not at fault
            self._compiled = None
            logger.warning("%s runs uncompiled: %s", self._name, first_sentence(error))
            return outputs
