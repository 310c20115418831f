"""A run's state as bytes, and back.

It is a pickle, but a memory may come from anyone, so loading can build only the classes of `HOMES`,
three containers and arrays of numbers. Nothing else can be named, and nothing is imported.
"""

import hashlib
import io
import pickle
import sys
import zlib
from collections import OrderedDict, deque
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection

from resight.memory.index.vector_index import VectorIndex
from resight.memory.writing.writer import MemoryWriter
from resight.pipeline.reid.identities import GallerySighting
from resight.pipeline.session import Session
from resight.pipeline.tracklets import Embedders, Perceiver
from resight.pipeline.updates import Step

# The parts of `resight.pipeline` whose classes hold a run's state, and only compute.
HOMES = ("relations", "reid", "tracklets", "tracking", "sources", "session", "detection", "updates")
OUTSIDE = (
    MemoryWriter,
    Connection,
    VectorIndex,
    Embedders,
)  # saved as references, and supplied anew

State = TypeVar("State")

_MODULES = [
    module
    for name, module in sorted(sys.modules.items())
    if name.startswith("resight.pipeline.") and name.split(".")[2] in HOMES
]
_CLASSES = {
    value
    for module in _MODULES
    for value in vars(module).values()
    if isinstance(value, type) and value.__module__ == module.__name__ and value not in OUTSIDE
}
# A state means something only to the very code that made it.
_CODE = hashlib.sha256(
    b"".join(Path(str(module.__file__)).read_bytes() for module in _MODULES)
    + version("resight").encode()
).digest()
_SEAL_BYTES = len(_CODE) + 4


def dump(state: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump_flat(state)
    return _seal(file.getbuffer()) + file.getbuffer()


def is_sealed(state: bytes) -> bool:
    """Whether it is undamaged, and from this very code."""
    return state[:_SEAL_BYTES] == _seal(state[_SEAL_BYTES:])


def load(state: bytes, writer: MemoryWriter, embedders: Embedders) -> Session | None:
    """None if the state is damaged, is from other code, or is not a run's state at all."""
    outside = writer, writer.connection, VectorIndex(writer.connection), embedders
    return _load(state, Session, outside)


def load_perceiver(state: bytes, embedders: Embedders) -> Perceiver | None:
    """Likewise for the perceiver alone, which is what passes between machines."""
    return _load(state, Perceiver, (None, None, None, embedders))


def load_steps(state: bytes) -> list[Step]:
    return _load(state, list, ()) or []


def _load(state: bytes, kind: type[State], outside: tuple[object, ...]) -> State | None:
    try:
        if not is_sealed(state):
            return None
        loaded = _Unpickler(state[_SEAL_BYTES:], outside).load_flat()
    except Exception:  # a made-up pickle can fail in any way
        return None
    return loaded if isinstance(loaded, kind) else None


def _seal(body: bytes | memoryview) -> bytes:
    return _CODE + zlib.crc32(body).to_bytes(4)


def _array(dtype: str, shape: tuple[int, ...], order: Any, data: bytes) -> np.ndarray:
    """numpy's own way of unpickling would build arrays of pointers too."""
    return np.frombuffer(data, dtype).reshape(shape, order=order).copy(order)


def _scalar(dtype: str, data: bytes) -> np.generic:
    return np.frombuffer(data, dtype)[0]


def _outside(position: int) -> object:
    """Only its name is saved: `_Unpickler` answers in its place."""


def _blank(kind: type) -> object:
    return object.__new__(kind)


def _same(value: object) -> object:
    return value


class _Fields(NamedTuple):
    """Stands for the fields of an object that was saved blank."""

    owner: object


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self._blanks: list[_Fields] = []

    def dump_flat(self, state: object) -> None:
        """Save sightings blank at first, and their fields in later rounds.

        They lead to each other, and in a crowd following them would overflow the stack.
        """
        self.dump(state)
        while True:
            fields, self._blanks = self._blanks, []
            self.dump(fields)
            if not fields:
                return

    def reducer_override(self, value: Any) -> Any:
        if type(value) is GallerySighting:
            self._blanks.append(_Fields(value))
            return _blank, (GallerySighting,)
        if type(value) in _CLASSES:
            return NotImplemented
        if type(value) is _Fields:
            return _same, (value.owner,), value.owner.__getstate__()
        if isinstance(value, np.ndarray):
            order: Any = "F" if value.flags.fnc else "C"  # sums round differently in the other
            return _array, (value.dtype.str, value.shape, order, value.tobytes(order))
        if isinstance(value, np.generic):
            return _scalar, (value.dtype.str, value.tobytes())
        if isinstance(value, WeakKeyDictionary):
            return WeakKeyDictionary, (), None, None, iter(list(value.items()))
        for position, kind in enumerate(OUTSIDE):
            if isinstance(value, kind):
                return _outside, (position,)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, body: bytes, outside: tuple[object, ...]) -> None:
        super().__init__(io.BytesIO(body))
        containers = deque, OrderedDict, WeakKeyDictionary
        allowed: list[Any] = [*_CLASSES, *containers, _array, _scalar, _blank, _same]
        self._allowed: dict[tuple[str, str], object] = {
            (each.__module__, each.__qualname__): each for each in allowed
        }
        self._allowed[__name__, _outside.__name__] = outside.__getitem__

    def load_flat(self) -> object:
        state = self.load()
        while self.load():  # each round fills in some blanks
            pass
        return state

    def find_class(self, module: str, name: str) -> object:
        return self._allowed[module, name]
