"""How fast and how sure is a verdict among a million views? Builds MEMORY if need be.

The vectors are grown from real ones: OSNet's of Market-1501 and DINOv2's of ETH-80, in one space.
A made-up individual lies near a real one, as far off as real ones of a class are from each other.
Its views differ from it as those of some real individual differ from their mean.
"""

import argparse
import resource
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from sqlalchemy import insert
from threadpoolctl import threadpool_limits

from resight.configs.schema import RuntimeConfig
from resight.memory.index.vector_index import VectorIndex
from resight.memory.maintenance.integrity import JPEG
from resight.memory.store import Connection, schema
from resight.memory.store.database import reader, writing
from resight.models.embedders import load_embedder
from resight.pipeline.reid.appearance import Appearance
from resight.pipeline.reid.evidence import weigh
from resight.pipeline.reid.gallery import Gallery
from resight.pipeline.reid.identities import GallerySighting
from resight.pipeline.reid.verdicts import assign
from resight.pipeline.sources import read_image
from resight.pipeline.tracking.scene import Place
from resight.pipeline.tracklets.crops import shrink
from resight.pipeline.updates import TrackBox

SOURCES = {"market1501": "osnet", "eth80": "dinov2"}
SPACE = "osnet-grown"
VIEWS, SIGHTINGS = 10, 2  # of each object
SHOWN = 3  # views in a query, as for a first verdict
QUERIES = 1000
BATCH = 1000  # objects
KINSHIP = 0.7  # of the way from its class's mean to a real individual; chance adds the rest


class Population:
    def __init__(self, data: Path, cache: Path) -> None:
        self.classes = []  # each with its individuals' means, and their views less those
        for name, embedder in SOURCES.items():
            vectors, paths = real_vectors(data / "instances" / name, embedder, cache)
            by_class = defaultdict(lambda: defaultdict(list))
            for vector, path in zip(vectors, map(Path, paths), strict=True):
                by_class[path.parents[1]][path.parent].append(vector)
            for individuals in by_class.values():
                own = [np.array(each) for each in individuals.values() if len(each) > 2]
                means = np.array([each.mean(axis=0) for each in own])
                self.classes.append((means, [each - each.mean(axis=0) for each in own]))
        sizes = np.array([len(means) for means, _ in self.classes])
        self.shares = sizes / sizes.sum()

    def views(self, individual: int) -> np.ndarray:
        """Its VIEWS stored views, then SHOWN more."""
        chance = np.random.default_rng(individual)
        means, changes = self.classes[chance.choice(len(self.classes), p=self.shares)]
        centre, kin = means.mean(axis=0), chance.integers(len(means))
        mix = (
            chance.standard_normal(len(means), np.float32) * ((1 - KINSHIP**2) / len(means)) ** 0.5
        )
        mix[kin] += KINSHIP
        mean = centre + mix @ (means - centre)
        # Each view blends two real changes, so that no two views are the same.
        pools = (changes[kin], changes[chance.integers(len(means))])
        vectors = mean + sum(p[chance.integers(len(p), size=VIEWS + SHOWN)] for p in pools) / 2**0.5
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def real_vectors(folder: Path, name: str, cache: Path) -> tuple[np.ndarray, np.ndarray]:
    path = cache / f"{folder.name}.{name}.npz"
    if not path.exists():
        embedder, photos = load_embedder(name, RuntimeConfig()), sorted(folder.rglob("*.jpg"))
        vectors = [embedder.embed([shrink(read_image(photo))])[0] for photo in photos]
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, vectors=vectors, paths=list(map(str, photos)))
    with np.load(path) as saved:
        return saved["vectors"], saved["paths"]


def generate(connection: Connection, population: Population, objects: int) -> None:
    connection.execute(insert(schema.cameras))
    film = {"camera_id": 1, "name": "grown", "width": 640, "height": 480, "frames": SIGHTINGS}
    connection.execute(insert(schema.videos), film)
    connection.execute(insert(schema.spaces), {"name": SPACE})
    connection.execute(insert(schema.objects), [{"label": "thing"}] * objects)
    for statement in (
        f"""WITH RECURSIVE part(n) AS
                (SELECT 1 UNION ALL SELECT n + 1 FROM part WHERE n < {SIGHTINGS})
            INSERT INTO sightings (video_id, object_id, label, first_frame, last_frame, first_time,
                last_time, verdict, first_verdict, first_object_id, decided_time)
            SELECT 1, id, label, n, n, n, n, 'new', 'new', id, n FROM objects CROSS JOIN part""",
        "INSERT INTO boxes SELECT id, last_frame, 0, 0, 0, 500, 500, 90, 0, NULL FROM sightings",
    ):
        connection.exec_driver_sql(statement)
    for start in range(0, objects, BATCH):
        vectors = np.concatenate(
            [population.views(n + 1)[:VIEWS] for n in range(start, start + BATCH)]
        )
        connection.exec_driver_sql(
            "INSERT INTO views (sighting_id, frame, time, quality, space_id, vector, crop)"
            " VALUES (?, 1, 0, 0.8, 1, ?, ?)",
            [
                (n * SIGHTINGS // VIEWS + 1, vector.tobytes(), JPEG)
                for n, vector in enumerate(vectors.astype("<f2"), start * VIEWS)
            ],
        )
        connection.commit()


def true_best(connection: Connection, queries: np.ndarray) -> np.ndarray:
    """The owner of each query's nearest view, by comparing with every one."""
    best, owners = np.full(len(queries), -np.inf), np.zeros(len(queries), int)
    for batch in connection.exec_driver_sql("SELECT id, vector FROM views").partitions(
        BATCH * VIEWS
    ):
        ids, blobs = zip(*batch, strict=True)
        vectors = np.frombuffer(b"".join(blobs), "<f2").reshape(len(ids), -1)
        scores = queries @ vectors.astype(np.float32).T
        better = scores.max(axis=1) > best
        owners[better] = (np.array(ids)[scores.argmax(axis=1)[better]] - 1) // VIEWS + 1
        best = np.maximum(best, scores.max(axis=1))
    return owners


def measure(connection: Connection, queries: list[Appearance], truth: np.ndarray) -> None:
    gallery, started = Gallery(connection), time.perf_counter()
    gallery.candidates([replace(queries[0])])
    print(f"opening: {time.perf_counter() - started:.2f} s")
    edges = np.array([0, 0, 50, 50], np.float32)
    place = Place(TrackBox(1, 0, edges, score=1), (0, 0), edges)
    seconds, hits = [], []
    for query, best in zip(queries, truth, strict=True):
        started = time.perf_counter()
        candidates = {each: each.appearance(SPACE) for each in gallery.candidates([query])}
        assign([weigh(GallerySighting(0, "thing", place, place), query, candidates, [])], [None])
        seconds.append(time.perf_counter() - started)
        hits.append(best in {each.id for each in candidates})
    middle, slow = 1000 * np.percentile(seconds, [50, 95])
    print(f"a verdict: median {middle:.2f} ms, 95th percentile {slow:.2f} ms")
    for kind, own in zip(("returns", "strangers"), np.split(np.array(hits), 2), strict=True):
        print(f"true best match among the candidates, for {kind}: {own.mean():.1%}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of test data")
    parser.add_argument("memory", type=Path)
    parser.add_argument("--objects", type=int, default=100_000, help=f"a multiple of {BATCH}")
    parser.add_argument("--cache", type=Path, default=Path("~/.cache/resight-benchmarks"))
    args = parser.parse_args()
    population = Population(args.data, args.cache.expanduser())
    returns = np.linspace(1, args.objects, QUERIES, dtype=int)
    asked = [*returns, *(returns + args.objects)]
    qualities = np.full(SHOWN, 0.8, np.float32)
    queries = [Appearance(SPACE, population.views(n)[VIEWS:], qualities) for n in asked]
    answers = args.memory.with_suffix(".truth.npy")
    if not args.memory.exists():
        with writing(args.memory) as connection:
            generate(connection, population, args.objects)
            np.save(answers, true_best(connection, np.array([query.mean for query in queries])))
    with writing(args.memory) as connection:
        started = time.process_time()
        VectorIndex(connection).nearest_objects(SPACE, queries[0].mean, 1)
        print(f"training and building, if need be: {time.process_time() - started:.0f} s of CPU")
    with reader(args.memory).connect() as connection, threadpool_limits(1):  # as in a run
        measure(connection, queries, np.load(answers))


if __name__ == "__main__":
    main()
