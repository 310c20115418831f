"""The two FAISS indexes: an exact one, and one that looks only in the cells near a query."""

import math

import numpy as np
from numpy.typing import NDArray

from resight.memory.index.safe_faiss import faiss

Vectors = NDArray[np.float32]

CELLS = 2.0  # times the root of the number of views
SAMPLE = 32  # views for each cell that training looks at
ROUNDS = 8  # of k-means
PROBES = 32  # cells that a search looks in
# Unit vectors times this, rounded, have inner products that float32 holds exactly. So a view falls
# in the same cell whether it is added alone or in a batch, which sums in another order.
GRID = 2048


def cells_for(views: int) -> int:
    return round(CELLS * math.sqrt(views))


def on_grid(vectors: Vectors) -> Vectors:
    return np.rint(vectors * np.float32(GRID))


def train(sample: Vectors, cells: int) -> Vectors:
    """A codebook: the cells' centres, then each number's least and greatest value."""
    means = faiss.Kmeans(
        sample.shape[1], cells, niter=ROUNDS, spherical=True, min_points_per_centroid=1
    )
    means.train(sample)
    assert means.centroids is not None
    return on_grid(np.vstack([means.centroids, sample.min(axis=0), sample.max(axis=0)]))


def empty_index(dimensions: int, codebook: Vectors | None) -> faiss.Index:
    metric = faiss.METRIC_INNER_PRODUCT
    if codebook is None:
        return faiss.index_factory(dimensions, "IDMap,SQfp16", metric)
    centres, bounds = np.split(codebook.reshape(-1, dimensions), [-2])
    cells = faiss.IndexFlatIP(dimensions)
    cells.add(centres)
    index = faiss.IndexIVFScalarQuantizer(
        cells, dimensions, len(centres), faiss.ScalarQuantizer.QT_8bit, metric, False
    )
    index.train(bounds)
    index.nprobe = PROBES
    return index
