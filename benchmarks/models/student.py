"""Train a student on the first 60% of a video, from its teacher alone, and test it on the rest.

    python -m benchmarks.models.student ../shared/data pets --folder students --set steps=2000
    python -m benchmarks.models.student ../shared/data terrace --folder students
    python -m benchmarks.models.student ../shared/data pets --folder students --speed

Memories and students are kept in the folder, so a second call only measures.
"""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.reid.identity import run
from benchmarks.support.caching import cached_detections
from benchmarks.support.sequences import SEQUENCES, Footage, Sequence, parser_for
from resight.common.boxes import iou
from resight.configs import Config, load_config
from resight.configs.schema import DetectorConfig, RuntimeConfig, SourceConfig
from resight.configs.training import TrainingConfig, load_training_config
from resight.evaluation.clips import Clip
from resight.evaluation.matching import Matching
from resight.evaluation.stored import clip_of_memory
from resight.evaluation.tracking import Scores, track_eval
from resight.memory.store.database import reader
from resight.models import weights
from resight.models.detectors import load_detector
from resight.models.embedders import load_embedder
from resight.models.interface import Detections
from resight.models.trained import Trained
from resight.pipeline.detection.classes import keep_classes
from resight.pipeline.detection.motchallenge import Rows
from resight.pipeline.sources.frame import Frame
from resight.pipeline.sources.video import VideoFile
from resight.pipeline.tracklets.crops import clarity, cut_out
from resight.training import train
from resight.training.closing import frame_rate
from resight.training.display import showing
from resight.training.examples import Individual
from resight.training.labels import read_labels
from resight.training.recognition import (
    MIN_CLARITY,
    SAMPLE_SECONDS,
    IdentitySample,
    recognise,
    withhold,
)

TRAINING = 0.6  # share of the video
LEAK = 0.1  # share of a person's boxes under taught ids, from which the person counts as taught
RUNS = 5  # of the tracker, on slightly different detections: one swap can move IDF1 by ten points


class FrameRange(VideoFile):
    """Some of a video's frames, numbered and timed from their own start."""

    def __init__(self, path: Path, start: int, stop: int | None) -> None:
        super().__init__(path, SourceConfig())
        self.skipped, self._stop = start, stop

    def frames(self, first: int = 1, time: float | None = None) -> Iterator[Frame]:
        for frame in islice(super().frames(), self.skipped + first - 1, self._stop):
            number = frame.number - self.skipped
            yield Frame(number, (number - 1) / self.fps, frame.image)


class StudentTrial:
    def __init__(self, footage: Footage, sequence: Sequence, folder: Path) -> None:
        self.footage, self.sequence = footage, sequence
        self.db, self.student = folder / f"{sequence.name}.db", folder / sequence.name
        video = footage.video(sequence)
        self.teacher = footage.detections(sequence.name, video)
        self.cut = round(TRAINING * len(self.teacher))
        self.past, self.test = (
            FrameRange(video.path, 0, self.cut),
            FrameRange(video.path, self.cut, None),
        )
        truth = footage.truth(sequence)
        self.past_truth, later = truth[truth.frames <= self.cut], truth[truth.frames > self.cut]
        self.truth = replace(later, frames=later.frames - self.cut)

    def job(self, settings: list[str]) -> TrainingConfig:
        if not self.db.exists():
            run(load_config("people"), self.footage.cache, self.past, self.teacher, self.db)
        paths = {"labels": (self.db,), "output": self.student}
        return load_training_config(overrides=settings).model_copy(update=paths)

    def config(self, *settings: str) -> Config:
        return load_config("default", [f"detector.weights={self.student}", *settings])

    def detections(self, precision: str) -> list[Detections]:
        config = self.config(f"runtime.precision={precision}")
        file = f"student-{weights.fingerprint(self.student)}-{precision}.npz"
        detector = load_detector(config.detector[0], config.runtime)
        return cached_detections(self.footage.cache / file, detector, self.test)

    def track(self, config: Config, found: list[Detections], seed: int) -> Clip:
        with TemporaryDirectory() as folder:
            db = Path(folder, "memory.db")
            run(config, self.footage.cache, self.test, found, db, seed)
            return self.clip(db, self.truth)

    def clip(self, db: Path, truth: Rows) -> Clip:
        with reader(db).connect() as connection:
            return clip_of_memory(connection, None, truth, self.sequence.iou)

    def taught_people(self, job: TrainingConfig) -> set[int]:
        """By true id. The teacher may have split one person into a taught and a withheld object."""
        taught, _ = withhold(read_labels(job, size=1).training)
        taught_ids, clip = {each.id for each in taught}, self.clip(self.db, self.past_truth)
        pairs = [(clip.truth.ids[t], clip.found.ids[f]) for t, f, _ in Matching(clip).pairs]
        seen = Counter(person for person, _ in pairs)
        shown = Counter(person for person, found in pairs if found in taught_ids)
        return {int(person) for person in seen if shown[person] >= LEAK * seen[person]}

    def looks(
        self, found: list[Detections], min_score: float, by_crops: bool
    ) -> Iterator[IdentitySample]:
        """At the sure and unhidden boxes that are on just one true person."""
        osnet, truth = load_embedder("osnet", RuntimeConfig()), self.truth[self.truth.scores != 0]
        stride = max(1, round(self.test.fps * SAMPLE_SECONDS))
        for frame, each in islice(zip(self.test.frames(), found, strict=True), 0, None, stride):
            sure, true = each[each.scores >= min_score], truth[truth.frames == frame.number]
            on = iou(sure.boxes, true.boxes) >= self.sequence.iou
            clear = clarity(sure.boxes, frame.image) >= MIN_CLARITY
            for row in np.flatnonzero(clear & (on.sum(1) == 1)):
                person = Individual("truth", int(true.ids[on[row].argmax()]), "person")
                crop = cut_out(frame.image, sure.boxes[row])
                vector = osnet.embed([crop])[0] if by_crops else sure.queries[row]
                yield IdentitySample(person, None, frame.time, vector)


def show_tracking(trial: StudentTrial, precisions: list[str]) -> None:
    contenders = {"teacher, osnet": (load_config("people"), trial.teacher[trial.cut :])}
    for precision, embedder in product(precisions, ("osnet", "query")):
        config = trial.config(f"embedder={embedder}")
        contenders[f"student in {precision}, {embedder}"] = config, trial.detections(precision)
    for name, contender in contenders.items():
        clips = (trial.track(*contender, seed) for seed in range(RUNS))
        runs = [Scores.of([track_eval(Matching(clip))]) for clip in clips]
        idf1, hota, mota = 100 * np.array([(each.IDF1, each.HOTA, each.MOTA) for each in runs]).T
        print(
            f"{name:26} IDF1 {idf1.mean():.1f} ({idf1.min():.1f} to {idf1.max():.1f}), "
            f"HOTA {hota.mean():.1f}, MOTA {mota.mean():.1f}",
            flush=True,
        )


def show_recognition(trial: StudentTrial, job: TrainingConfig) -> None:
    taught, everyone = trial.taught_people(job), set(trial.truth.ids.tolist())
    groups = {"all": everyone, "taught": taught, "withheld or new": everyone - taught}
    student = trial.detections("auto"), Trained.read(trial.student).min_score
    teacher = [keep_classes(each, ["person"]) for each in trial.teacher[trial.cut :]]
    contenders = {
        "student's queries": (*student, False),
        "OSNet on its boxes": (*student, True),
        "teacher's queries": (teacher, load_config("people").detector[0].min_score, False),
    }
    for name, source in contenders.items():
        looks = list(trial.looks(*source))
        for group, people in groups.items():
            result = recognise(looks, {Individual("truth", each, "person") for each in people})
            print(
                f"{name:19} {group:16} {result.individuals} people, {result.pieces:3} pieces: "
                f"rank-1 {result.rank_1:4.0%}, recognised {result.recognised:4.0%}, "
                f"nearest stranger at {result.stranger_distance:.2f}"
            )


def show_speed(trial: StudentTrial) -> None:
    image, student = next(trial.test.frames()).image, trial.config().detector[0]
    contenders = {
        "teacher": (DetectorConfig(), RuntimeConfig()),
        "student": (student, RuntimeConfig()),
        "student in float32": (student, RuntimeConfig(precision="float32")),
    }
    for name, configs in contenders.items():
        detector = load_detector(*configs)
        rate = np.median([frame_rate([detector], image) for _ in range(3)])
        print(f"{name:19}{rate:5.1f} frames/s", flush=True)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("sequences", nargs="+", choices=SEQUENCES)
    parser.add_argument("--folder", type=Path, required=True, help="for memories and students")
    parser.add_argument("--set", action="append", default=[], help="a key of the training job")
    parser.add_argument("--float32", action="store_true", help="also track without int8")
    parser.add_argument("--speed", action="store_true", help="only time the detectors")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)

    for name in args.sequences:
        trial = StudentTrial(Footage(args.data, args.cache), SEQUENCES[name], args.folder.resolve())
        print(f"\n{trial.sequence.name}")
        job = trial.job(args.set)
        if not (trial.student / weights.CONFIG).exists():
            start = time.process_time()
            with showing() as show:
                report = train(job, on_progress=show)
            minutes = (time.process_time() - start) / 60
            print(*report.lines(), f"{minutes:.1f} CPU-minutes in all", sep="\n", flush=True)
        if args.speed:
            show_speed(trial)
        else:
            show_tracking(trial, ["auto", "float32"] if args.float32 else ["auto"])
            show_recognition(trial, job)


if __name__ == "__main__":
    main()
