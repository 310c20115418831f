"""Which stored views look like this one? A FAISS index for each space, built from the memory."""

import faiss
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from resight.memory.schema import sightings, spaces, views

VIEWS_PER_OBJECT = 8  # a first guess at how many near views it takes to reach one more object
MOST_VIEWS = 8192  # fetched for one search
LOAD_BATCH = 10_000  # views


class VectorIndex:
    """Finds candidates; only SQLite says who owns a view, so merges leave the index right."""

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
            view_ids = found[0][found[0] >= 0].tolist()
            owned = select(views.c.id, sightings.c.object_id).join(sightings)
            rows = self._connection.execute(owned.where(views.c.id.in_(view_ids)))
            owner = {row.id: row.object_id for row in rows}
            nearest = list(dict.fromkeys(owner[view] for view in view_ids if view in owner))
            # One much-seen object must not crowd out its look-alike.
            if len(nearest) >= count or reach >= min(index.ntotal, MOST_VIEWS):
                return nearest[:count]
            reach = min(reach * 4, MOST_VIEWS)

    def _caught_up(self, space: str, dimensions: int) -> faiss.Index:
        if space not in self._indexes:
            metric = faiss.METRIC_INNER_PRODUCT
            self._indexes[space] = faiss.index_factory(dimensions, "IDMap,SQfp16", metric)
        index = self._indexes[space]
        unseen = views.c.id > self._newest.get(space, 0)
        rows = self._connection.execute(
            select(views.c.id, views.c.vector)
            .join(spaces, spaces.c.id == views.c.space_id)
            .where(spaces.c.name == space, unseen)
            .order_by(views.c.id)
        )
        for batch in rows.partitions(LOAD_BATCH):
            view_ids, vectors = zip(*batch, strict=True)
            index.add_with_ids(np.stack(vectors), np.array(view_ids))
            self._newest[space] = view_ids[-1]
        return index
