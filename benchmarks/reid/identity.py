"""Identity on real video: resight, its tracker alone and its peers, on the same detections.

    python -m benchmarks.reid.identity ../shared/data --peers
    python -m benchmarks.reid.identity ../shared/data --sequences pets bottles --embedders osnet

The peers (see peers.py) get resight's OSNet vectors. Their thresholds are made for YOLO's scores,
so they get only DETR's surer boxes, which suits them better; `--floor 0` gives them all.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.support.caching import (
    cached_embedders,
    digest,
    save,
)
from benchmarks.support.peers import BoxMot, Peer, Roboflow, Tracked, as_rows
from benchmarks.support.sequences import SEQUENCES, Footage, Sequence, parser_for
from resight.common.boxes import sizes
from resight.configs import Config, load_config
from resight.configs.schema import SourceConfig
from resight.evaluation.arrivals import judge_arrivals
from resight.evaluation.clips import Clip, rows_of
from resight.evaluation.matching import Matching
from resight.evaluation.measures import tally
from resight.evaluation.stored import clip_of_memory
from resight.evaluation.tracking import Scores, idf1_by_horizon, track_eval
from resight.memory import Memory
from resight.memory.store.database import reader
from resight.models.embedders import load_embedder
from resight.models.interface import Detections
from resight.pipeline import Pipeline
from resight.pipeline.detection.classes import keep_classes
from resight.pipeline.detection.motchallenge import Rows
from resight.pipeline.sources import Source, open_source
from resight.pipeline.tracking import CameraMotion, Tracker
from resight.pipeline.tracklets.crops import cut_out

EMBEDDERS = ("osnet", "stripes", "query")
PEOPLE = "people"  # in place of an embedder: that preset, not the default one
ALONE = "none"  # in place of an embedder: the tracker's own ids
BOTTLES = "bottles"
PEER_FLOOR = 0.8  # score
PEERS: dict[str, Peer] = {
    "BoxMOT BoT-SORT": partial(BoxMot, "botsort"),
    "BoxMOT BoT-SORT, long buffer": partial(
        BoxMot, "botsort", track_buffer=10_000, proximity_thresh=1.0
    ),
    "trackers ByteTrack": partial(Roboflow, "ByteTrackTracker"),
    "trackers OC-SORT": partial(Roboflow, "OCSORTTracker"),
}
ROW = "{:18} {:30} {:>5} {:>5} {:>5} {:>5} {:>4}  {:14} {}"
HEADER = "sequence", "tracker", "IDF1", "first", "HOTA", "MOTA", "ids", "recognised", "accepted"


def run(
    config: Config, footage: Footage, name: str, video: Source, db: Path, seed: int = 0
) -> float:
    """Run on cached detections, and return the share of the frames that were detected in."""
    detector = footage.cached_detector(name, video, config, seed)
    with cached_embedders(config, footage.cache) as embedders:
        summary = Pipeline(config, db, detectors=[detector], embedders=embedders).run(video)
    return detector.frames_asked / summary.video.frames


def track_alone(video: Source, people: list[Detections], min_score: float) -> Iterator[Tracked]:
    tracker, motion = Tracker(min_score), CameraMotion()
    for frame, found in zip(video.frames(), people, strict=True):
        links = tracker.update(found, frame.time, motion.update(frame.image).warp)
        shown = [link for link in links if link.confirmed]
        yield np.array([link.track for link in shown]), np.array([link.box for link in shown])


def track_with_peers(
    video: Source, people: list[Detections], floor: float, config: Config, folder: Path
) -> Iterator[tuple[str, Rows]]:
    """Run those whose results are not in `folder` yet, on one decode and one set of vectors."""
    given = [d[(d.scores >= floor) & (sizes(d.boxes) > 0).all(axis=1)] for d in people]
    boxes = digest(b"".join(found.boxes.tobytes() for found in given))
    paths = {name: folder / f"{name} on {boxes}.npz" for name in PEERS}
    if due := {name: PEERS[name](video.fps) for name, path in paths.items() if not path.exists()}:
        osnet = load_embedder("osnet", config.runtime)
        results: dict[str, list[Tracked]] = {name: [] for name in due}
        for frame, found in zip(video.frames(), given, strict=True):
            vectors = osnet.embed([cut_out(frame.image, box) for box in found.boxes])
            for name, peer in due.items():
                results[name].append(peer.update(*peer.prepare(found, frame.image, vectors)))
        for name, frames in results.items():
            rows = as_rows(frames)
            save(paths[name], frames=rows.frames, ids=rows.ids, boxes=rows.boxes)
    for name, path in paths.items():
        with np.load(path) as saved:
            yield name, rows_of(**saved)


def figures(clip: Clip) -> list[str]:
    matching = Matching(clip)
    scores = Scores.of([track_eval(matching)])
    first = idf1_by_horizon([matching], clip.stages[0], across=False)["video"]
    arrivals = judge_arrivals([matching])
    return [
        *(f"{100 * rate:.1f}" for rate in (scores.IDF1, first, scores.HOTA, scores.MOTA)),
        str(len(np.unique(clip.found.ids))),
        str(tally(arrivals, "final", returning=True)["recognised"]),
        str(tally(arrivals, "final", returning=False)["accepted"]),
    ]


def compare(
    footage: Footage,
    sequence: Sequence,
    embedders: list[str],
    peer_floor: float | None,
    schedule: str,
) -> Iterator[tuple[str, Clip]]:
    video, truth = footage.video(sequence), footage.truth(sequence)
    detections = footage.detections(sequence.name, video)
    people = [keep_classes(found, ["person"]) for found in detections]

    def clip_of(rows: Rows) -> Clip:
        return Clip(sequence.name, truth, rows, lambda n: (n - 1) / video.fps, sequence.iou)

    for embedder in embedders:
        if embedder == ALONE:
            alone = track_alone(video, people, footage.detector.min_score)
            yield "resight, no memory", clip_of(as_rows(alone))
            continue
        with TemporaryDirectory() as folder:
            config = (
                load_config(PEOPLE, [schedule])
                if embedder == PEOPLE
                else footage.config("classes=person", f"embedder={embedder}", schedule)
            )
            run(config, footage, sequence.name, video, db := Path(folder, "memory.db"))
            with reader(db).connect() as connection:
                yield f"resight, {embedder}", clip_of_memory(connection, None, truth, sequence.iou)
    if peer_floor is not None:
        kept = footage.cache / "peers" / sequence.name
        for name, rows in track_with_peers(video, people, peer_floor, footage.config(), kept):
            yield name, clip_of(rows)


def count_bottles(footage: Footage, schedule: str) -> str:
    video = open_source(footage.data / "tabletop" / "bottles.mp4", SourceConfig())
    with TemporaryDirectory() as folder:
        db = Path(folder, "memory.db")
        run(footage.config(schedule), footage, BOTTLES, video, db)
        found = Counter((thing.label, thing.provisional) for thing in Memory(db).objects())
    sure, unsure = found.pop(("bottle", False), 0), found.pop(("bottle", True), 0)
    return f"bottles.mp4 has 3 bottles: found {sure}, {unsure} unsure, {found.total()} other things"


def main() -> None:
    parser = parser_for(__doc__)
    targets = ["pets", "mot17-09", BOTTLES, "terrace", "mot17-11"]
    ours = [PEOPLE, *EMBEDDERS, ALONE]
    parser.add_argument("--sequences", nargs="+", choices=[*SEQUENCES, BOTTLES], default=targets)
    parser.add_argument("--embedders", nargs="*", choices=ours, default=ours)
    parser.add_argument("--schedule", choices=["every_frame", "adaptive"], default="adaptive")
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--floor", type=float, default=PEER_FLOOR, help="of the peers' scores")
    args = parser.parse_args()
    logging.disable(logging.INFO)  # BoxMOT's chatter
    footage, floor = Footage(args.data, args.cache), args.floor if args.peers else None
    schedule = f"detector.schedule={args.schedule}"

    for held_out, title in enumerate(("Tuned on", "Held out")):
        chosen = [s for k, s in SEQUENCES.items() if k in args.sequences and s.held_out == held_out]
        if chosen:
            print(f"\n{title}\n{ROW.format(*HEADER)}")
        for sequence in chosen:
            for name, clip in compare(footage, sequence, args.embedders, floor, schedule):
                print(ROW.format(sequence.name, name, *figures(clip)), flush=True)
        if BOTTLES in args.sequences and not held_out:
            print(count_bottles(footage, schedule), flush=True)


if __name__ == "__main__":
    main()
