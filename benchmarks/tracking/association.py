"""Association alone: accuracy and time of `resight track` and its peers, on the same boxes.

    python -m benchmarks.tracking.association ../shared/data/boxes

Every tracker runs online with its defaults, without images. MOT17 is run and scored on its second
halves. See peers.py for how to install the peers.
"""

import argparse
import configparser
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.support.peers import BoxMot, Peer, Roboflow, Tracked, as_rows
from resight.common.boxes import MOT_FIRST_PIXEL
from resight.evaluation.clips import Clip, rows_of
from resight.evaluation.matching import Matching
from resight.evaluation.tracking import Counts, Scores, track_eval
from resight.models.interface import Detections
from resight.pipeline.detection.motchallenge import Rows, read_detections, read_rows
from resight.pipeline.runners.track import track_frames
from resight.pipeline.tracking import Tracker

TIMING_ROUNDS = 5
PEERS: dict[str, Peer] = {
    "trackers ByteTrack": partial(Roboflow, "ByteTrackTracker"),
    "trackers OC-SORT": partial(Roboflow, "OCSORTTracker"),
    "BoxMOT OccluBoost": partial(BoxMot, "occluboost", use_embeddings=False, use_cmc=False),
}


@dataclass(frozen=True)
class BoxSequence:
    name: str
    fps: float
    frames: dict[int, Detections]  # every frame, renumbered from 1
    truth: Rows  # likewise


def load(folder: Path, second_half: bool) -> BoxSequence:
    info = configparser.ConfigParser()
    info.read(folder / "seqinfo.ini")
    length = info.getint("Sequence", "seqLength")
    skipped = length // 2 + 1 if second_half else 0
    found, truth = read_detections(folder / "det_yolox.txt"), read_rows(folder / "gt.txt")
    nothing = next(iter(found.values()))[np.empty(0, np.intp)]
    frames = {n: found.get(n + skipped, nothing) for n in range(1, length - skipped + 1)}
    fps = info.getfloat("Sequence", "frameRate")
    truth = truth[truth.frames > skipped]
    return BoxSequence(folder.name, fps, frames, replace(truth, frames=truth.frames - skipped))


def our_rows(sequence: BoxSequence) -> Rows:
    table = np.loadtxt(track_frames(sequence.frames, sequence.fps), delimiter=",")
    corners, extents = table[:, 2:4] - MOT_FIRST_PIXEL, table[:, 4:6]
    return rows_of(*table[:, :2].T.astype(np.int64), np.c_[corners, corners + extents])


def our_updates(sequence: BoxSequence) -> Iterator[object]:
    tracker = Tracker()
    for frame, found in sequence.frames.items():
        yield tracker.update(found, frame / sequence.fps), tracker.hidden()


def peer_updates(make: Peer, sequence: BoxSequence) -> Iterator[Tracked]:
    """The input is prepared at once, so that only the tracking is timed."""
    peer = make(sequence.fps)
    inputs = [peer.prepare(found) for found in sequence.frames.values()]
    return (peer.update(*prepared) for prepared in inputs)


def peer_rows(make: Peer, sequence: BoxSequence) -> Rows:
    return as_rows(peer_updates(make, sequence))


def score(sequence: BoxSequence, found: Rows) -> Counts:
    clip = Clip(sequence.name, sequence.truth, found, lambda frames: frames / sequence.fps)
    return track_eval(Matching(clip))


def combined(results: dict[str, Counts], sequences: list[BoxSequence]) -> str:
    scores = Scores.of([results[sequence.name] for sequence in sequences])
    return " ".join(f"{100 * rate:.1f}" for rate in (scores.HOTA, scores.IDF1, scores.MOTA))


def milliseconds(
    runner: Callable[[BoxSequence], Iterator[object]], sequences: list[BoxSequence]
) -> float:
    runs = [runner(sequence) for sequence in sequences]
    start = time.perf_counter()
    frames = sum(1 for run in runs for _ in run)
    return 1000 * (time.perf_counter() - start) / frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("boxes", type=Path, help="the folder that holds MOT17/ and DanceTrack/")
    parser.add_argument("--only", choices=["accuracy", "time"])
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    args = parser.parse_args()
    logging.disable(logging.INFO)  # BoxMOT's chatter
    peers = {name: PEERS[name] for name in args.peers}
    mot17 = [load(folder, second_half=True) for folder in sorted(args.boxes.glob("MOT17/*"))]

    if args.only != "time":
        dance = [load(f, second_half=False) for f in sorted(args.boxes.glob("DanceTrack/*"))]
        sets = {"MOT17": mot17, "DanceTrack": dance, "its held-out part": dance[1::2]}
        trackers = {"resight": our_rows} | {n: partial(peer_rows, p) for n, p in peers.items()}
        print("HOTA, IDF1 and MOTA on:", "; ".join(sets))
        for name, rows in trackers.items():
            results = {sequence.name: score(sequence, rows(sequence)) for sequence in mot17 + dance}
            cells = [combined(results, one) for one in sets.values()]
            print(f"  {name:20}", *cells, sep="   ", flush=True)
    if args.only != "accuracy":
        runners = {"resight": our_updates} | {n: partial(peer_updates, p) for n, p in peers.items()}
        rounds = [[milliseconds(r, mot17) for r in runners.values()] for _ in range(TIMING_ROUNDS)]
        print(f"ms a frame on MOT17, median of {TIMING_ROUNDS} rounds")
        for name, median in zip(runners, np.median(rounds, axis=0), strict=True):
            print(f"  {name:20} {median:6.3f}")


if __name__ == "__main__":
    main()
