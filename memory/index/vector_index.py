"""Which stored views look like this one? A FAISS index for each space, built from the memory.

An answer depends on what the memory holds, never on when an index was built, loaded or saved: the
codebook of a large one is in the memory, and views that have since been deleted are passed over.
"""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from operator import itemgetter

import numpy as np
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from resight.memory.index import kinds
from resight.memory.index.files import index_file
from resight.memory.index.kinds import Vectors, cells_for, empty_index, on_grid
from resight.memory.index.safe_faiss import PyCallbackIOReader, PyCallbackIOWriter, faiss
from resight.memory.store.database import path_of
from resight.memory.store.files import permissions
from resight.memory.store.schema import indexes, spaces, views
from resight.memory.store.statements import in_transaction

EXACT_VIEWS = 8192  # in a space, from which its index is approximate and kept in a file
RETRAIN_GROWTH = 4  # times the views that it was trained among
UPKEEP_VIEWS = 1024  # added, at least, before deleted views are swept out and the file is saved
UPKEEP_SHARE = 1 / 64  # of a large index, likewise
FIRST_SEARCH_VIEWS = 256  # views fetched by a search at first
MAX_SEARCH_VIEWS = 2048  # gone through to find enough objects
LOAD_BATCH = 10_000  # views

log = logging.getLogger(__name__)

_IN_SPACE = views.c.space_id == bindparam("space")
# Plain SQL, to decode vectors by the batch and to fix the order of a join.
_AFTER = "SELECT id, vector FROM views WHERE space_id = ? AND id > ? ORDER BY id"
_OWNERS = """
    SELECT object_id FROM json_each(?) AS hit
    CROSS JOIN views ON views.id = hit.value CROSS JOIN sightings ON sightings.id = sighting_id
"""


class VectorIndex:
    """Follows the views that its connection adds and deletes. After a rollback, make another."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._spaces: dict[str, _SpaceIndex] = {}

    def nearest_objects(self, space: str, vector: Vectors, count: int) -> list[int]:
        """Up to `count` objects that own the views nearest to `vector`, nearest first."""
        if space not in self._spaces:
            space_id = self._connection.scalar(select(spaces.c.id).where(spaces.c.name == space))
            if space_id is None:
                return []
            self._spaces[space] = _SpaceIndex(self._connection, space_id, len(vector))
        nearest: dict[int, None] = {}
        # One much-seen object must not crowd out its look-alike.
        for owner in islice(self._spaces[space].owners_near(vector), MAX_SEARCH_VIEWS):
            nearest[owner] = None
            if len(nearest) == count:
                break
        return list(nearest)


class _SpaceIndex:
    def __init__(self, connection: Connection, space_id: int, dimensions: int) -> None:
        self._connection, self._id, self._dimensions = connection, space_id, dimensions
        self._writes = not connection.exec_driver_sql("PRAGMA query_only").scalar()
        self._this = indexes.c.space_id == space_id
        self._open()

    def owners_near(self, vector: Vectors) -> Iterator[int]:
        """The owner of each view, from the nearest on."""
        self._catch_up()
        reach, done = FIRST_SEARCH_VIEWS, 0
        while True:
            [scores], [ids] = self._index.search(vector[None], reach)
            # Which of equally near views FAISS gives is chance, so a tie at the end has to wait.
            sure = scores > scores[-1]
            ranked = ids[sure][np.lexsort((ids[sure], -scores[sure]))]
            hits = json.dumps(ranked[done:].tolist())
            with closing(in_transaction(self._connection).execute(_OWNERS, (hits,))) as owners:
                yield from map(itemgetter(0), owners)
            if ids[-1] < 0:
                return
            reach, done = reach * 10, len(ranked)

    def _open(self) -> None:
        """Load the file if it is the one that the memory knows, or else start empty."""
        stored = self._connection.execute(select(indexes).where(self._this)).first()
        self._trained_among = stored.views if stored else 0
        self._index = empty_index(self._dimensions, stored.codebook if stored else None)
        self._newest = 0  # the last view that it holds
        self._added = 0  # views since the last upkeep
        self._uncounted = 0  # views that may be added before training can be due
        if not stored or not stored.digest:
            return
        path = index_file(self._connection, self._id)
        try:
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() == stored.digest:
                    file.seek(0)
                    self._index = faiss.read_index(PyCallbackIOReader(file.read))
                    self._newest = stored.newest_view
                    return
            fault = "it is damaged, or not this memory's"
        except OSError as error:
            fault = str(error.strerror)
        log.warning("rebuilding the index, since %s cannot be used: %s", path, fault)

    def _catch_up(self) -> None:
        # Before loading, too, so that a large memory is never put into an exact index first.
        self._train_if_due()
        self._add_new_views()
        self._train_if_due()
        if self._writes and self._added >= max(UPKEEP_VIEWS, UPKEEP_SHARE * self._index.ntotal):
            self._added = 0
            self._index.remove_ids(faiss.IDSelectorNot(faiss.IDSelectorBatch(self._view_ids())))
            if self._trained_among:
                self._save()

    def _add_new_views(self) -> None:
        rows = in_transaction(self._connection).execute(_AFTER, (self._id, self._newest))
        while batch := rows.fetchmany(LOAD_BATCH):
            ids, blobs = zip(*batch, strict=True)
            vectors = np.frombuffer(b"".join(blobs), "<f2").reshape(len(ids), -1)
            self._index.add_with_ids(on_grid(vectors.astype(np.float32)), np.array(ids))
            self._newest = ids[-1]
            self._added += len(ids)
            self._uncounted -= len(ids)

    def _train_if_due(self) -> None:
        if not self._writes or self._uncounted > 0:
            return
        ask = self._connection.execute
        count = ask(select(func.count()).where(_IN_SPACE), {"space": self._id}).scalar_one()
        if count >= self._due:
            ids, cells = self._view_ids(), cells_for(count)
            chosen = np.random.default_rng(0).permutation(ids)[: cells * kinds.SAMPLE]
            listed = select(func.json_each(json.dumps(chosen.tolist())).table_valued("value"))
            sample = ask(select(views.c.vector).where(views.c.id.in_(listed)).order_by(views.c.id))
            codebook = kinds.train(np.stack(sample.scalars().all()), cells)
            ask(delete(indexes).where(self._this))
            ask(insert(indexes).values(space_id=self._id, views=count, codebook=codebook))
            self._open()
            self._add_new_views()
        self._uncounted = self._due - count

    @property
    def _due(self) -> int:
        return max(EXACT_VIEWS, RETRAIN_GROWTH * self._trained_among)

    def _view_ids(self) -> np.ndarray:
        listed = select(func.group_concat(views.c.id)).where(_IN_SPACE)
        text = self._connection.scalar(listed, {"space": self._id})
        return np.sort(np.fromstring(text or "", np.int64, sep=","))

    def _save(self) -> None:
        path = index_file(self._connection, self._id)
        partial = path.with_name(f"{path.name}.part")
        try:
            partial.touch(permissions(path_of(self._connection)))
            with partial.open("w+b") as file:
                faiss.write_index(self._index, PyCallbackIOWriter(file.write))
                file.seek(0)
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            partial.replace(path)
        except (OSError, RuntimeError) as error:  # FAISS reports a failed write as the latter
            partial.unlink(missing_ok=True)
            log.warning("cannot save %s, so the next run will be slower to start: %s", path, error)
            return
        saved = {"digest": digest, "newest_view": self._newest}
        self._connection.execute(update(indexes).where(self._this).values(saved))
