"""A folder of pictures, one for each frame."""

import configparser
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.common.errors import ResightError
from resight.configs.schema import SourceConfig
from resight.pipeline.sources.fingerprint import (
    fingerprint_frames,
    running_checksums,
    sample_frames,
)
from resight.pipeline.sources.frame import Frame
from resight.pipeline.sources.images import SUFFIXES, read_image
from resight.pipeline.sources.source import Source, start_clock

# A MOTChallenge sequence is a folder that holds these two.
SEQUENCE_INFO = "seqinfo.ini"
SEQUENCE_FRAMES = "img1"


class FrameFolder(Source):
    def __init__(self, path: Path, config: SourceConfig) -> None:
        folder = path.resolve()
        if (folder / SEQUENCE_FRAMES).is_dir():
            folder /= SEQUENCE_FRAMES
        sequence = folder.parent if folder.name == SEQUENCE_FRAMES else folder
        super().__init__(path, sequence.name)

        self._files = sorted(
            filter(_is_frame, folder.iterdir()),
            key=lambda file: (natural_order(file.stem), file.name),
        )
        if not self._files:
            raise ResightError(
                f"{path} holds no frames ({', '.join(sorted(SUFFIXES))}) and no video files; "
                "check the path, or name the files"
            )
        self.fps = config.fps or _recorded_rate(path, sequence / SEQUENCE_INFO)
        self.height, self.width = read_image(self._files[0]).shape[:2]
        self.expected_frames = len(self._files)
        self.start = start_clock(config)
        self.fingerprint = fingerprint_frames(self._files)

    def frames(self, first: int = 1, time: float | None = None) -> Iterator[Frame]:
        size = (self.width, self.height)
        for number, file in enumerate(self._files[first - 1 :], first):
            try:
                image = read_image(file)
            except ResightError:
                # The others keep their numbers, which labels and detections refer to.
                self.warn("skipping frames that cannot be read, the first being %s", file.name)
                continue
            height, width = image.shape[:2]
            self.check_same_size((width, height), size)
            if (width, height) != size:
                image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
            yield Frame(number, (number - 1) / self.fps, image)

    def scan(self) -> list[float]:
        return [index / self.fps for index in range(len(self._files))]

    def sampled_fingerprint(self) -> str:
        return sample_frames(self._files)

    def _read_checksums(self) -> NDArray[np.uint32]:
        return running_checksums("", (file.read_bytes() for file in self._files))


def is_sequence(folder: Path, config: SourceConfig) -> bool:
    """Whether a folder holds frames with a known rate, and not just some pictures."""
    frames = folder / SEQUENCE_FRAMES if (folder / SEQUENCE_FRAMES).is_dir() else folder
    timed = config.fps or (folder / SEQUENCE_INFO).is_file()
    return bool(timed) and any(map(_is_frame, frames.iterdir()))


def _is_frame(path: Path) -> bool:
    # macOS leaves a hidden "._0001.jpg" beside each picture on a memory card.
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


def natural_order(name: str) -> list[str | int]:
    """Sort "frame2" before "frame10"."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if part.isdecimal() else part for part in parts]


def _recorded_rate(folder: Path, info: Path) -> float:
    parser = configparser.ConfigParser()
    try:
        parser.read_string(info.read_text(encoding="utf-8-sig", errors="replace"))
        rate = parser.getfloat("Sequence", "frameRate")
        SourceConfig(fps=rate)  # held to the same bounds as the setting
    except (FileNotFoundError, configparser.Error, ValueError) as error:
        raise ResightError(
            f"{folder} has no frame rate; give one with --set source.fps=N, "
            f"or as frameRate under [Sequence] in its {SEQUENCE_INFO}"
        ) from error
    return rate
