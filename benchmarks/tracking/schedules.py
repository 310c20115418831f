"""What the `adaptive` schedule costs against `every_frame`, on the same cached detections.

    python -m benchmarks.tracking.schedules ../shared/data

Any small change moves IDF1 by a few points, so each figure is the mean of several runs that each
lose a few detections. `missed` counts people in view for a second who never get a box.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.reid.identity import run
from benchmarks.support.sequences import SEQUENCES, Footage, Sequence, parser_for
from resight.configs import load_config
from resight.evaluation.matching import Matching
from resight.evaluation.stored import clip_of_memory
from resight.evaluation.tracking import Scores, track_eval
from resight.memory.store.database import reader

SCHEDULES = {
    "every_frame": "detector.schedule=every_frame",
    "adaptive": "detector.interval=0",
    "0.19": "detector.interval=0.19",
}
ROW = "{:18} {:12} {:>9} {:>5} {:>5} {:>5} {:>6}  {}"
HEADER = "sequence", "schedule", "detected%", "IDF1", "HOTA", "MOTA", "missed", "IDF1 of each run"


def missed(matching: Matching, fps: float) -> int:
    truth = matching.clip.truth
    people, frames = np.unique(truth.ids[truth.scores != 0], return_counts=True)
    found = truth.ids[[row for row, _, _ in matching.pairs]]
    return len(np.setdiff1d(people[frames >= fps], found))


def measure(footage: Footage, sequence: Sequence, schedule: str, seeds: int) -> list[str]:
    video, truth = footage.video(sequence), footage.truth(sequence)
    config = load_config("people", [SCHEDULES[schedule]])
    runs = []
    for seed in range(seeds):
        with TemporaryDirectory() as folder:
            db = Path(folder, "memory.db")
            share = run(config, footage, sequence.name, video, db, seed)
            with reader(db).connect() as connection:
                clip = clip_of_memory(connection, None, truth, sequence.iou)
        scores = Scores.of([track_eval(matching := Matching(clip))])
        rates = 100 * np.array([share, scores.IDF1, scores.HOTA, scores.MOTA])
        runs.append([*rates, missed(matching, video.fps)])
    each = " ".join(f"{figures[1]:.1f}" for figures in runs)
    return [*(f"{mean:.1f}" for mean in np.mean(runs, axis=0)), each]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--sequences", nargs="+", choices=SEQUENCES, default=list(SEQUENCES))
    parser.add_argument("--schedules", nargs="+", choices=SCHEDULES, default=SCHEDULES)
    parser.add_argument("--seeds", type=int, default=4, help="runs to average")
    args = parser.parse_args()
    footage = Footage(args.data, args.cache)
    print(ROW.format(*HEADER))
    for sequence in map(SEQUENCES.get, args.sequences):
        for schedule in args.schedules:
            figures = measure(footage, sequence, schedule, args.seeds)
            print(ROW.format(sequence.name, schedule, *figures), flush=True)


if __name__ == "__main__":
    main()
