"""Does a cluster give the result of one process?

    python -m benchmarks.runners.archive ../shared/data

Starts a Ray cluster of two nodes on loopback, and runs each sequence in one process, by video and
by stretch, on the default detector's cached detections. Linux only.
"""

import sqlite3
from collections.abc import Sequence as Listed
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import ray

from benchmarks.support.sequences import SEQUENCES, Footage, Sequence, parser_for
from resight.common.boxes import MOT_FIRST_PIXEL
from resight.evaluation.matching import Matching
from resight.evaluation.stored import clip_of_memory
from resight.evaluation.tracking import Scores, track_eval
from resight.memory import Memory
from resight.memory.store.database import reader
from resight.pipeline import Archive, Pipeline
from resight.pipeline.detection.classes import keep_classes
from tests.support.clusters import two_nodes

ROW = "{:18} {:16} {:>5} {:>8} {:>10}  {}"


def write_detections(footage: Footage, sequence: Sequence, path: Path) -> None:
    with path.open("w") as file:
        for frame, found in enumerate(
            footage.detections(sequence.name, footage.video(sequence)), 1
        ):
            people = keep_classes(found, ["person"])
            boxes = people.boxes + MOT_FIRST_PIXEL
            for (left, top, right, bottom), score in zip(boxes, people.scores, strict=True):
                print(frame, -1, left, top, right - left, bottom - top, score, sep=",", file=file)


def compare(footage: Footage, sequence: Sequence, ways: Listed[str], folder: Path) -> None:
    video, first = footage.video(sequence).path, None
    write_detections(footage, sequence, detections := folder / "det.txt")
    for way in ways:
        spread = {"one process": "{}", "by video": "{address: auto}"}
        setting = spread.get(way, f"{{address: auto, stretch: {way}}}")
        db = folder / f"{sequence.name} {way}.db"
        pipeline = Pipeline(footage.config("classes=person", f"ray={setting}"), db)
        for job in Archive(pipeline, [video], detections={video: detections}):
            job.run()
        with reader(db).connect() as connection:
            clip = clip_of_memory(connection, None, footage.truth(sequence), sequence.iou)
        with closing(sqlite3.connect(db)) as connection:
            rows = list(connection.iterdump())
            [(sightings,)] = connection.execute("SELECT count(*) FROM sightings")
        first, memory = first or rows, Memory(db)
        idf1 = f"{100 * Scores.of([track_eval(Matching(clip))]).IDF1:.1f}"
        figures = idf1, memory.video().objects, sightings, rows == first
        print(ROW.format(sequence.name, way, *figures), *memory.check(), flush=True)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--sequences", nargs="+", choices=SEQUENCES, default=["pets", "terrace"])
    parser.add_argument("--ways", nargs="+", default=["one process", "by video", "60s", "20s"])
    args = parser.parse_args()
    print(ROW.format("sequence", "way, or stretch", "IDF1", "objects", "sightings", "same rows"))
    with two_nodes() as nodes, ray.init(nodes.address), TemporaryDirectory() as folder:
        for key in args.sequences:
            compare(Footage(args.data, args.cache), SEQUENCES[key], args.ways, Path(folder))


if __name__ == "__main__":
    main()
