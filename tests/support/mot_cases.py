"""Generated ground truth and tracks, and the scores that TrackEval gives them.

To record the scores again, in an environment of its own (TrackEval needs libGL):

    pip install trackeval==1.3.0 && python tests/support/mot_cases.py
"""

import json
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

RECORDED = Path(__file__).with_name("mot_cases.json")
FRAMES, VIDEOS = 80, 2
KEYS = {
    "HOTA": ("HOTA", "DetA", "AssA"),
    "Identity": ("IDF1",),
    "CLEAR": ("MOTA", "MOTP", "IDSW", "CLR_TP", "CLR_FP", "CLR_FN"),
}


class Case(NamedTuple):
    benchmark: str
    classes: tuple[int, ...]  # of each individual; only class 1 is scored
    width: int  # of the scene, in pixels
    iou: float = 0.5
    recall: float = 0.85
    step: float = 0.01  # pixels that coordinates are rounded to


CASES = {
    "crowded": Case("MOT15", (1,) * 12, width=150),
    "loose": Case("MOT15", (1,) * 6, width=150, iou=0.3),
    "empty frames": Case("MOT15", (1, 1), width=10, recall=0.5),
    "on the thresholds": Case("MOT15", (1,) * 3, width=2000, step=10),
    "nothing found": Case("MOT15", (1,), width=150, recall=0),
    "distractors of MOT17": Case("MOT17", (1, 1, 1, *range(2, 14)), width=400),
    "distractors of MOT20": Case("MOT20", (1, 1, 1, *range(2, 14)), width=400),
}


def write_case(name, folder):
    """Write the case's videos, and return their ground-truth files and their tracks."""
    case, truths, tracks = CASES[name], [], []
    for video in range(VIDEOS):
        sequence = f"{case.benchmark}-{video}"
        truths.append(folder / sequence / "gt" / "gt.txt")
        tracks.append(folder / "tracker" / "data" / f"{sequence}.txt")
        lines = _generate(case, Random(f"{name} {video}"))
        for path, own in zip((truths[-1], tracks[-1]), lines, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(own))
    return truths, tracks


def _generate(case, chance):
    """Individuals who drift across each other, and a tracker that misses, doubles and swaps."""

    def line(frame, number, box, *rest):
        place = (f"{round(value / case.step) * case.step:.2f}" for value in box)
        return ",".join(map(str, (frame, number, *place, *rest))) + "\n"

    truth, tracks = [], []
    places = [chance.uniform(0, case.width) for _ in case.classes]
    ids = list(range(1, len(places) + 1))
    for frame in range(1, FRAMES + 1):
        if chance.random() < 0.2:
            ids.insert(0, ids.pop(int(chance.random() * len(ids))))
        for index, kind in enumerate(case.classes):
            places[index] += chance.uniform(-4, 4)
            # Equal sizes would give equal IoUs, and rounding would decide between them.
            box = places[index], 50, 40 + index, 100 - index
            if chance.random() < 0.9:
                truth.append(line(frame, index + 1, box, int(kind == 1), kind, 1))
            if chance.random() < 0.03:
                ids[index] = max(ids) + 1
            for number, share in ((ids[index], 1), (1000 + index, 0.3)):
                if chance.random() < case.recall * share:
                    rough = [value + chance.uniform(-12, 12) for value in box]
                    tracks.append(line(frame, number, rough, 1, -1, -1, -1))
    return truth, tracks


def _score_with_trackeval(name, folder):
    """The scores of each video, then of all together."""
    import trackeval

    case, quiet = CASES[name], {"PRINT_CONFIG": False}
    sequences = [path.stem for path in write_case(name, folder)[1]]
    layout = {"GT_FOLDER": folder, "TRACKERS_FOLDER": folder, "TRACKERS_TO_EVAL": ["tracker"]}
    lengths = {"SKIP_SPLIT_FOL": True, "SEQ_INFO": dict.fromkeys(sequences, FRAMES)}
    dataset = trackeval.datasets.MotChallenge2DBox(
        quiet | layout | lengths | {"BENCHMARK": case.benchmark}
    )
    videos = [
        dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("tracker", each), "pedestrian")
        for each in sequences
    ]
    scores = [{} for _ in range(VIDEOS + 1)]
    for kind, keys in KEYS.items():
        metric = getattr(trackeval.metrics, kind)(quiet | {"THRESHOLD": case.iou})
        results = [metric.eval_sequence(video) for video in videos]
        results.append(metric.combine_sequences(dict(enumerate(results))))
        for own, result in zip(scores, results, strict=True):
            own |= {key: round(float(np.mean(result[key])), 8) for key in keys}
    return scores


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        recorded = {name: _score_with_trackeval(name, Path(folder, name)) for name in CASES}
    RECORDED.write_text(json.dumps(recorded, indent=1) + "\n")
