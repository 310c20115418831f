"""The end of a training: saving the detector, and comparing it with its teacher."""

import logging
import time
from collections.abc import Collection, Sequence
from itertools import groupby
from pathlib import Path

from resight.configs import ResightError
from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models.detectors import load_detector
from resight.models.interface import Detector, Image
from resight.models.progress import working
from resight.models.query_detector import QueryDetector
from resight.models.trained import Trained
from resight.pipeline.tracklets import Embedders
from resight.training.agreement import agreement, detect
from resight.training.examples import Example, Individual
from resight.training.int8 import measure_ranges
from resight.training.labels import Labels, spread
from resight.training.loop import Progress
from resight.training.networks import Learner
from resight.training.recognition import SAMPLE_SECONDS, Check, check
from resight.training.report import TrainingReport

COMPARED = 200  # held-out pictures at most
CALIBRATED = 16  # training pictures that give the int8 ranges
INT8_LOSS = 0.015  # of average precision, beyond which int8 is given up
CHECKED = 1000  # frames at most in which identity is checked
TIMED_BATCHES = 4

logger = logging.getLogger(__name__)


def check_identity(
    learner: Learner, labels: Labels, withheld: Collection[Individual], embedders: Embedders
) -> dict[str, Check]:
    """The withheld were in no identity loss, so the training frames serve too."""

    def period(example: Example) -> object:
        return example.video, example.time // SAMPLE_SECONDS

    known = [each for each in labels.training + labels.validation if any(each.individuals)]
    frames = spread([next(group) for _, group in groupby(known, period)], CHECKED)
    with working("Checking whether the queries tell individuals apart"):
        return check(detect(learner.detector(), frames), withheld, embedders)


def conclude(
    learner: Learner,
    labels: Labels,
    checks: dict[str, Check],
    progress: Progress,
    output: Path,
    runtime: RuntimeConfig,
) -> TrainingReport:
    """Save the detector, then measure it as a run will load it."""
    held_out, in_torch = spread(labels.validation, COMPARED), learner.detector()
    with working("Comparing with the held-out labels"):
        exact = agreement(in_torch, held_out)
        images = (in_torch.resize(each.image()) for each in spread(labels.training, CALIBRATED))
        ranges = measure_ranges(learner.on_pixels(), images)
    recognises = tuple(label for label, each in checks.items() if each.withheld.passed)
    trained = Trained(size=learner.size, min_score=exact.min_score, recognises=recognises)

    for int8 in (ranges, None):
        learner.save(output, trained.model_copy(update={"int8": int8}))
        detector = load_detector(DetectorConfig(weights=str(output.absolute())), runtime)
        if (as_run := agreement(detector, held_out)).ap >= exact.ap - INT8_LOSS:
            break
    assert isinstance(detector, QueryDetector)
    image = held_out[0].image()
    return TrainingReport(
        output,
        progress.step,
        progress.seconds,
        len(held_out),
        as_run,
        detector.network.precision,
        frame_rate([detector], image),
        _teacher_rate(labels.teacher, runtime, image),
        checks,
    )


def frame_rate(detectors: Sequence[Detector], image: Image) -> float:
    """Frames a second through all of the detectors, at their best."""

    def seconds(detector: Detector) -> float:
        start = time.perf_counter()
        detector.detect([image] * detector.batch_size)
        return (time.perf_counter() - start) / detector.batch_size

    return 1 / sum(min(seconds(each) for _ in range(TIMED_BATCHES)) for each in detectors)


def _teacher_rate(
    teacher: Sequence[DetectorConfig], runtime: RuntimeConfig, image: Image
) -> float | None:
    try:
        detectors = [load_detector(each, runtime) for each in teacher]
    except ResightError as error:
        logger.warning("the teacher is not timed: %s", error)
        return None
    return frame_rate(detectors, image) if detectors else None
