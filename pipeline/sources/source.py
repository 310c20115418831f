"""What the pipeline asks of a source of frames, and the rules that all sources share."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from resight.common.errors import ResightError
from resight.configs.schema import SourceConfig
from resight.pipeline.sources.fingerprint import running_checksums
from resight.pipeline.sources.frame import Frame

MAX_PIXELS = 8192 * 8192  # in a frame or a photo: twice 8K video
SIZE_LIMIT = f"the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
EARLIEST_YEAR = 1990  # older dates are the zero of an unset clock: 1904, 1970, 1980

logger = logging.getLogger(__name__)


class VideoError(ResightError):
    """The trouble lies with one video, so others can still be run."""


class Source(ABC):
    fingerprint: str  # of the content, whatever its name
    width: int  # pixels, upright and as displayed
    height: int
    fps: float  # nominal: the frames carry the true times
    expected_frames: int | None  # a guess for the progress bar, as headers can be wrong
    start: datetime | None  # UTC clock time of the first frame
    repeatable = True  # it can be read again, so a run of it can be resumed

    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        self.name = name
        self._warned: set[str] = set()

    @abstractmethod
    def frames(self, first: int = 1, time: float | None = None) -> Iterator[Frame]:
        """Stream the frames from number `first` on, just as a full pass gives them.

        `time`, that frame's time in an earlier pass, saves decoding the video before it.
        """

    @cached_property
    def checksums(self) -> NDArray[np.uint32]:
        """One for each packet or frame. Those of a file that grows stay, all but the last."""
        return self._read_checksums()

    def _read_checksums(self) -> NDArray[np.uint32]:
        return running_checksums("", [self.fingerprint.encode()])

    def sampled_fingerprint(self) -> str:
        """What a memory of format 0001 knows it by."""
        return self.fingerprint

    def scan(self) -> Sequence[float] | None:
        """Each frame's time, if that can be told without decoding. Damage may prove it wrong."""
        return None

    def warn(self, problem: str, *details: object) -> None:
        """Log a problem the first time that it occurs; `details` fill its % placeholders."""
        if problem not in self._warned:
            self._warned.add(problem)
            logger.warning("%s: %s", self.name, problem % details)

    def check_same_size(self, size: tuple[int, int], first_size: tuple[int, int]) -> None:
        if size != first_size:
            self.warn("the frame size changes to %dx%d; scaling to that of the first", *size)


def check_size(name: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ResightError(f"{name} is {width}x{height} pixels, over {SIZE_LIMIT}")


def start_clock(config: SourceConfig, recorded: str = "") -> datetime | None:
    """Return the config's start, or else the date `recorded` in the file if that is a real one."""
    start = config.start or _real_date(recorded)
    if start is None:
        return None
    if start.tzinfo is None:
        start = start.replace(tzinfo=config.timezone)  # None stands for the local zone
    return start.astimezone(UTC)


def _real_date(text: str) -> datetime | None:
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        return None
    return date if date.year >= EARLIEST_YEAR else None
