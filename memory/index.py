"""Which stored views look like this one? A FAISS index for each space, built from the memory."""

import json

import faiss
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, func, select

from resight.memory.schema import sightings, spaces, views

VIEWS_PER_OBJECT = 16  # a first guess at how many near views it takes to reach one more object
MOST_VIEWS = 8192  # fetched for one search
LOAD_BATCH = 10_000  # views

_listed = func.json_each(bindparam("ids")).table_valued("key", "value")
_OWNERS = (
    select(sightings.c.object_id)
    .join_from(_listed, sightings, sightings.c.id == _listed.c.value)
    .group_by(sightings.c.object_id)
    .order_by(func.min(_listed.c.key))
)
_VIEWS_AFTER = (
    select(*views.c["id", "sighting_id", "vector"])
    .join(spaces, spaces.c.id == views.c.space_id)
    .where(spaces.c.name == bindparam("space"), views.c.id > bindparam("newest"))
    .order_by(views.c.id)
)


class VectorIndex:
    """Holds each view under its sighting's id, so it stays right when sightings change owner."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._indexes: dict[str, faiss.Index] = {}
        self._newest: dict[str, int] = {}  # the last view that each index holds

    def nearest_objects(self, space: str, vector: NDArray[np.float32], count: int) -> list[int]:
        """Up to `count` objects that own the views nearest to `vector`, nearest first."""
        index = self._caught_up(space, len(vector))
        reach = count * VIEWS_PER_OBJECT
        while True:
            _, found = index.search(vector[None], reach)
            ids = json.dumps(list(dict.fromkeys(found[0].tolist())))
            nearest = self._connection.scalars(_OWNERS, {"ids": ids}).all()
            # One much-seen object must not crowd out its look-alike.
            if len(nearest) >= count or reach >= min(index.ntotal, MOST_VIEWS):
                return list(nearest[:count])
            reach = min(reach * 4, MOST_VIEWS)

    def _caught_up(self, space: str, dimensions: int) -> faiss.Index:
        if space not in self._indexes:
            metric = faiss.METRIC_INNER_PRODUCT
            self._indexes[space] = faiss.index_factory(dimensions, "IDMap,SQfp16", metric)
        index, newest = self._indexes[space], self._newest.get(space, 0)
        rows = self._connection.execute(_VIEWS_AFTER, {"space": space, "newest": newest})
        for batch in rows.partitions(LOAD_BATCH):
            view_ids, sighting_ids, vectors = zip(*batch, strict=True)
            index.add_with_ids(np.stack(vectors), np.array(sighting_ids))
            self._newest[space] = view_ids[-1]
        return index
