"""Association alone: accuracy and time of `resight track` and its peers, on the same boxes.

    pip install boxmot trackers        # in an environment of their own that also sees resight
    python benchmarks/association.py ../shared/data/boxes

Every tracker runs online with its defaults, without images. MOT17 is run and scored on its second
halves. Neither peer sends usage statistics.
"""

import argparse
import configparser
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from trackeval.datasets import MotChallenge2DBox
from trackeval.metrics import CLEAR, HOTA, Identity

from resight.models.interface import Detections
from resight.pipeline.boxes import Array, sizes
from resight.pipeline.motchallenge import Rows, read_detections, read_rows, track_frames
from resight.pipeline.tracking import Tracker

TIMING_ROUNDS = 5
_QUIET = {"PRINT_CONFIG": False}
METRICS = {"HOTA": HOTA(), "IDF1": Identity(_QUIET), "MOTA": CLEAR(_QUIET)}

Scores = dict[str, dict[str, dict]]


@dataclass(frozen=True)
class Sequence:
    name: str
    fps: float
    frames: dict[int, Detections]  # every frame, renumbered from 1
    truth: Rows
    skipped: int  # frames before the first


def load(folder: Path, second_half: bool) -> Sequence:
    info = configparser.ConfigParser()
    info.read(folder / "seqinfo.ini")
    length = info.getint("Sequence", "seqLength")
    skipped = length // 2 + 1 if second_half else 0
    found, truth = read_detections(folder / "det_yolox.txt"), read_rows(folder / "gt.txt")
    nothing = next(iter(found.values()))[np.empty(0, np.intp)]
    frames = {n: found.get(n + skipped, nothing) for n in range(1, length - skipped + 1)}
    fps = info.getfloat("Sequence", "frameRate")
    return Sequence(folder.name, fps, frames, truth[truth.frames > skipped], skipped)


# A runner prepares its input, then yields each frame's ids and boxes. Only the yielding is timed.
Results = Iterator[tuple[Array, Array]]
Runner = Callable[[Sequence], Results]


def run_trackers(name: str, sequence: Sequence) -> Results:
    import supervision
    import trackers

    tracker = getattr(trackers, name)(frame_rate=sequence.fps)
    inputs = [
        supervision.Detections(d.boxes, confidence=d.scores) for d in sequence.frames.values()
    ]
    return ((out.tracker_id, out.xyxy) for out in map(tracker.update, inputs))


def run_boxmot(name: str, options: dict[str, bool], sequence: Sequence) -> Results:
    from boxmot import create_tracker
    from boxmot.trackers.specs import TrackerSpec

    tracker = create_tracker(TrackerSpec(name, options=tuple(sorted(options.items()))))
    inputs = [np.c_[d.boxes, d.scores, np.zeros(len(d))] for d in sequence.frames.values()]
    return ((out[:, 4], out[:, :4]) for out in map(tracker.update, inputs))


PEERS: dict[str, Runner] = {
    "trackers ByteTrack": partial(run_trackers, "ByteTrackTracker"),
    "trackers OC-SORT": partial(run_trackers, "OCSORTTracker"),
    "BoxMOT OccluBoost": partial(
        run_boxmot, "occluboost", {"use_embeddings": False, "use_cmc": False}
    ),
}


def our_lines(sequence: Sequence) -> Iterator[str]:
    return track_frames(sequence.frames, sequence.fps)


def our_updates(sequence: Sequence) -> Iterator[object]:
    tracker = Tracker()
    for frame, found in sequence.frames.items():
        yield tracker.update(found, frame / sequence.fps), tracker.hidden()


def peer_lines(runner: Runner, sequence: Sequence) -> Iterator[str]:
    for frame, (ids, boxes) in enumerate(runner(sequence), 1):
        for track, box in zip(ids, boxes, strict=True):
            if track >= 0:
                yield ",".join(map(str, (frame, int(track), *box[:2], *sizes(box), 1, -1, -1, -1)))


def score(lines: Callable[[Sequence], Iterator[str]], sequences: list[Sequence]) -> Scores:
    """TrackEval's results for each metric and sequence, after its removal of distractors."""
    with tempfile.TemporaryDirectory() as folder:
        for sequence in sequences:
            truth = sequence.truth
            place = (truth.frames - sequence.skipped, truth.ids, truth.boxes[:, :2])
            rest = (sizes(truth.boxes), truth.scores, truth.classes, truth.visibility)
            np.savetxt(Path(folder, f"{sequence.name}.gt"), np.c_[*place, *rest], "%g", ",")
            Path(folder, f"{sequence.name}.txt").write_text("\n".join(lines(sequence)))
        dataset = MotChallenge2DBox(
            {
                "GT_FOLDER": folder,
                "GT_LOC_FORMAT": "{gt_folder}/{seq}.gt",
                "TRACKERS_FOLDER": folder,
                "TRACKERS_TO_EVAL": [""],
                "TRACKER_SUB_FOLDER": "",
                "SKIP_SPLIT_FOL": True,
                "SEQ_INFO": {sequence.name: len(sequence.frames) for sequence in sequences},
                **_QUIET,
            }
        )
        data = {
            name: dataset.get_preprocessed_seq_data(
                dataset.get_raw_seq_data("", name), "pedestrian"
            )
            for name in dataset.seq_list
        }
    return {
        key: {name: metric.eval_sequence(one) for name, one in data.items()}
        for key, metric in METRICS.items()
    }


def combined(scores: Scores, sequences: list[Sequence]) -> Iterator[float]:
    for key, metric in METRICS.items():
        together = metric.combine_sequences({s.name: scores[key][s.name] for s in sequences})
        yield 100 * float(np.mean(together[key]))


def milliseconds(
    runner: Callable[[Sequence], Iterator[object]], sequences: list[Sequence]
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
        writers = {"resight": our_lines} | {n: partial(peer_lines, run) for n, run in peers.items()}
        print("HOTA, IDF1 and MOTA on:", "; ".join(sets))
        for name, lines in writers.items():
            scores = score(lines, mot17 + dance)
            cells = [" ".join(f"{x:.1f}" for x in combined(scores, one)) for one in sets.values()]
            print(f"  {name:20}", *cells, sep="   ", flush=True)
    if args.only != "accuracy":
        runners = {"resight": our_updates} | peers
        rounds = [[milliseconds(r, mot17) for r in runners.values()] for _ in range(TIMING_ROUNDS)]
        print(f"ms a frame on MOT17, median of {TIMING_ROUNDS} rounds")
        for name, median in zip(runners, np.median(rounds, axis=0), strict=True):
            print(f"  {name:20} {median:6.3f}")


if __name__ == "__main__":
    main()
