"""Records as MessagePack, and back.

A record is a dataclass or a named tuple, and only its declared fields are saved. A codec knows the
records that its root's annotations lead to. Loading builds nothing else but containers and arrays
of numbers, which matters because a memory may come from anyone.
"""

import hashlib
import zlib
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, get_args, get_type_hints

import msgpack
import numpy as np


class Codec[Root]:
    """Any value that MessagePack lacks is saved as a list: a tag for its type, then its parts.

    A record that compares by identity may be shared, and may lead back to itself. It is saved as
    a number, and its fields follow the root. That also keeps long chains of them off the stack.
    """

    def __init__(self, root: type[Root], version: int) -> None:
        self._root = root
        self.records = _records_under(root, {})
        self._types = [*_CONTAINERS, *self.records]
        self._tags = {kind: msgpack.ExtType(n, b"") for n, kind in enumerate(self._types)}
        layout = [(kind.__name__, names) for kind, names in self.records.items()]
        self._signature = hashlib.sha256(repr((version, layout)).encode()).digest()[:16]

    def dump(self, root: Root) -> bytes:
        shared: list[Any] = []
        numbers: dict[Any, int] = {}

        def as_list(value: Any) -> list[Any]:
            kind = np.generic if isinstance(value, np.generic) else type(value)
            if kind not in self._tags:
                raise TypeError(f"no field under {self._root.__name__} declares a {kind.__name__}")
            if container := _CONTAINERS.get(kind):
                return [self._tags[kind], *container.split(value)]
            if not _is_shared(kind):
                return [self._tags[kind], *self._fields(value)]
            if value not in numbers:
                numbers[value] = len(shared)
                shared.append(value)
            return [self._tags[kind], numbers[value]]

        pack = msgpack.Packer(default=as_list, strict_types=True).pack
        # `shared` grows as it is gone through.
        body = b"".join([pack(root), *(pack(self._fields(record)) for record in shared)])
        return self._header(body) + body

    def is_intact(self, data: object) -> bool:
        """Whether it is undamaged, and was saved with the same records and version."""
        size = len(self._header(b""))
        return isinstance(data, bytes) and data[:size] == self._header(data[size:])

    def load(self, data: bytes) -> Root | None:
        """None if the data is damaged, is of other records, or is not such data at all."""
        if not self.is_intact(data):
            return None
        try:
            root = self._unpack(data[len(self._header(b"")) :])
        except Exception:  # made-up data can fail in any way
            return None
        return root if isinstance(root, self._root) else None

    def _unpack(self, body: bytes) -> object:
        shared: list[Any] = []

        def as_value(items: list[Any]) -> Any:
            if not items or not isinstance(kind := items[0], type):
                return items
            if container := _CONTAINERS.get(kind):
                return container.join(*items[1:])
            if not _is_shared(kind):
                return kind(*items[1:])
            if items[1] == len(shared):
                shared.append(object.__new__(kind))
            return shared[items[1]]

        unpacker = msgpack.Unpacker(
            ext_hook=lambda tag, _: self._types[tag],
            list_hook=as_value,
            strict_map_key=False,
            max_buffer_size=len(body),
        )
        unpacker.feed(body)
        root = unpacker.unpack()
        for record in shared:
            record.__init__(*unpacker.unpack())
        return root

    def _fields(self, record: Any) -> list[Any]:
        return [getattr(record, name) for name in self.records[type(record)]]

    def _header(self, body: bytes) -> bytes:
        return self._signature + zlib.crc32(body).to_bytes(4)


def _records_under(annotation: Any, found: dict[type, list[str]]) -> dict[type, list[str]]:
    """Add each record that an annotation leads to, with the names of its fields."""
    inner = get_args(annotation)
    if isinstance(annotation, type) and annotation not in found:
        is_class = is_dataclass(annotation)
        if is_class or hasattr(annotation, "_fields"):
            hints = get_type_hints(annotation)
            found[annotation] = [each.name for each in fields(annotation)] if is_class else [*hints]
            inner = tuple(hints.values())
    for each in inner:
        _records_under(each, found)
    return found


def _is_shared(kind: Any) -> bool:
    return kind.__eq__ is object.__eq__


def _split_array(array: np.ndarray) -> list[Any]:
    order: Any = "F" if array.flags.fnc else "C"  # sums round differently in the other
    return [array.dtype.str, order, array.tobytes(order), *array.shape]


def _join_array(dtype: str, order: Any, data: bytes, *shape: int) -> np.ndarray:
    return np.frombuffer(data, dtype).reshape(shape, order=order).copy(order)


class _Container(NamedTuple):
    split: Callable[[Any], Any]
    join: Callable[..., Any]


_CONTAINERS: dict[type, _Container] = {
    tuple: _Container(iter, lambda *items: items),
    set: _Container(iter, lambda *items: set(items)),
    deque: _Container(lambda it: (it.maxlen, *it), lambda maxlen, *items: deque(items, maxlen)),
    OrderedDict: _Container(lambda it: [dict(it.items())], OrderedDict),
    np.ndarray: _Container(_split_array, _join_array),
    np.generic: _Container(
        lambda it: (it.dtype.str, it.tobytes()), lambda dtype, data: np.frombuffer(data, dtype)[0]
    ),
}
