"""Writing boxes, which are nearly all of a memory's rows."""

from collections.abc import Iterable
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, insert
from sqlalchemy.dialects import sqlite

from resight.memory.store.schema import Fixed, boxes
from resight.memory.store.statements import in_transaction

_INSERT = str(insert(boxes).compile(dialect=sqlite.dialect()))  # takes every column, in order
_TIME, _EDGE, _SCORE = (cast(Fixed, each.type).scale for each in boxes.c["time", "left", "score"])


class BoxLike(Protocol):
    @property
    def frame(self) -> int: ...
    @property
    def time(self) -> float: ...
    @property
    def edges(self) -> NDArray[np.float32]: ...
    @property
    def score(self) -> float: ...
    @property
    def carried(self) -> bool: ...
    @property
    def keypoints(self) -> NDArray[np.float32] | None: ...


def insert_boxes(connection: Connection, owned: Iterable[tuple[int, BoxLike]]) -> None:
    """Each box comes with its sighting's id."""
    rows = []
    for sighting_id, box in owned:
        left, top, right, bottom = box.edges.tolist()
        edges = round(left * _EDGE), round(top * _EDGE), round(right * _EDGE), round(bottom * _EDGE)
        time, score = round(box.time * _TIME), round(float(box.score) * _SCORE)
        points = None if box.keypoints is None else np.asarray(box.keypoints, "<f4").tobytes()
        rows.append((sighting_id, box.frame, time, *edges, score, int(box.carried), points))
    in_transaction(connection).executemany(_INSERT, rows)
