"""The real videos that the identity benchmarks run on."""

import argparse
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.support.caching import DEFAULT_CACHE, CachedDetector, cached_detections
from resight.configs import Config, load_config
from resight.configs.schema import SourceConfig
from resight.evaluation.clips import IOU, read_truth
from resight.models.detectors import load_detector
from resight.models.interface import Detections, Detector
from resight.pipeline.detection.motchallenge import Rows
from resight.pipeline.sources import Source, open_source

LOOSE_IOU = 0.3  # Terrace's true boxes are much larger than its people


@dataclass(frozen=True)
class Sequence:
    name: str
    truth: str = "gt.txt"
    iou: float = IOU
    held_out: bool = False  # for reporting only: nothing is tuned on it


SEQUENCES = {
    "pets": Sequence("PETS09-S2L1", "gt_persistent_model_labelled.txt"),
    "mot17-09": Sequence("MOT17-09"),
    "stadtmitte": Sequence("TUD-Stadtmitte"),
    "campus": Sequence("TUD-Campus"),
    "kitti": Sequence("KITTI-17"),
    "terrace": Sequence("EPFL-terrace1-c0", iou=LOOSE_IOU, held_out=True),
    "mot17-11": Sequence("MOT17-11", held_out=True),
}


def parser_for(doc: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of test data")
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE, help="for what is slow")
    return parser


@dataclass(frozen=True)
class Footage:
    """The test videos, with the default detector's detections in them."""

    data: Path
    cache: Path

    @cached_property
    def detector(self) -> Detector:
        config = load_config("default")
        return load_detector(config.detector[0], config.runtime)

    def config(self, *settings: str) -> Config:
        """The defaults, treating cached detections as the detector's own would be."""
        return load_config("default", [f"detector.min_score={self.detector.min_score}", *settings])

    def video(self, sequence: Sequence) -> Source:
        return open_source(self.data / "people" / sequence.name / "video.mp4", SourceConfig())

    def truth(self, sequence: Sequence) -> Rows:
        return read_truth(self.data / "people" / sequence.name / sequence.truth)

    def detections(self, name: str, video: Source) -> list[Detections]:
        return cached_detections(self.cache / f"{name}.npz", self.detector, video)

    def cached_detector(
        self, name: str, video: Source, config: Config, seed: int = 0
    ) -> CachedDetector:
        detector = CachedDetector(self.detector, video, self.detections(name, video), seed)
        detector.min_score = config.detector[0].default_min_score or detector.min_score
        return detector
