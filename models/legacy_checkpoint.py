"""Reading a state dict that was saved before torch 1.6, as the published OSNets were.

torch opens such a file only by running the code in it. The file is five pickles: a magic number, a
version, the system's description, the state dict, and the keys of its storages. Each storage then
follows, as an 8-byte count and its little-endian numbers.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from torch import Tensor

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
STORAGE_TYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "BoolStorage": "?",
}


def read_legacy_checkpoint(file: Path) -> dict[str, Tensor]:
    types: dict[str, str] = {}  # of the storages, by key
    with file.open("rb") as stream:
        if _PlainUnpickler(stream, types).load() != MAGIC_NUMBER:
            raise pickle.UnpicklingError("this is no checkpoint of torch")
        _, _, views, keys = (_PlainUnpickler(stream, types).load() for _ in range(4))
        storages = {key: _read_storage(stream, np.dtype(types[key])) for key in keys}
    return {
        name: storages[key].as_strided(shape, strides, offset)
        for name, (key, offset, shape, strides) in views.items()
    }


def _read_storage(stream: BinaryIO, kind: np.dtype) -> Tensor:
    count = int.from_bytes(stream.read(8), "little")
    return torch.tensor(np.frombuffer(stream.read(count * kind.itemsize), kind, count))


class _PlainUnpickler(pickle.Unpickler):
    """Builds plain data alone. A tensor becomes its storage's key, offset, shape and strides."""

    def __init__(self, stream: BinaryIO, types: dict[str, str]) -> None:
        super().__init__(stream)
        self._types = types

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda *arguments: arguments[:4]
            case "torch", _ if name in STORAGE_TYPES:
                return STORAGE_TYPES[name]
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a state dict")

    def persistent_load(self, saved_id: Any) -> str:
        _, kind, key, *_ = saved_id
        self._types[key] = kind
        return str(key)
