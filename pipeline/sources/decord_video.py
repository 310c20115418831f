"""A video file decoded by decord, which is held to the files that it reads exactly."""

import importlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import av

from resight.common.errors import ResightError
from resight.configs.schema import SourceConfig
from resight.pipeline.sources import container
from resight.pipeline.sources.colour import CONVERTED_HERE
from resight.pipeline.sources.frame import Frame
from resight.pipeline.sources.video import VideoFile

BATCH_BYTES = 64 * 2**20  # of frames decoded at once
CONTAINERS = {"mov", "matroska"}  # FFmpeg's names for MP4 and MOV, and for MKV and WebM
USE_PYAV = "use the default, source.decoder: pyav"


class DecordVideo(VideoFile):
    """PyAV reads the header and the timestamps, and decord the pixels."""

    def __init__(self, path: Path, config: SourceConfig) -> None:
        _import_decord()
        super().__init__(path, config)
        if not self.repeatable:
            raise self._refusal("it is a pipe")
        with container.open_stream(path) as stream:
            self._check_header(stream)
            self._times = self._scan_times(stream)
        self.expected_frames = len(self._times)

    def frames(self, first: int = 1, time: float | None = None) -> Iterator[Frame]:
        decord = _import_decord()
        batch_size = max(1, BATCH_BYTES // (self.width * self.height * 3))
        indices = range(first - 1, len(self._times))
        try:
            reader = decord.VideoReader(
                str(self.path.absolute()), width=self.width, height=self.height, num_threads=1
            )
            if len(reader) != len(self._times):
                raise self._refusal(f"it counts {len(reader)} frames of {len(self._times)}")
            for offset in range(0, len(indices), batch_size):
                batch = indices[offset : offset + batch_size]
                images = reader.get_batch(list(batch)).asnumpy()
                reader.seek(0)  # or it would go on decoding ahead, without bound
                for index, image in zip(batch, images, strict=True):
                    yield Frame(index + 1, self._times[index], image.copy())
        except (decord.DECORDError, RuntimeError) as error:
            raise self._refusal("it fails on damaged or unusual data") from error

    def scan(self) -> list[float]:
        return self._times

    def _check_header(self, stream: av.VideoStream) -> None:
        if stream.container.format.name.split(",")[0] not in CONTAINERS:
            raise self._refusal("it is not an MP4, MOV, MKV or WebM file")
        if stream.cctx.codec.canonical_name == "av1":
            raise self._refusal("it is coded in AV1")
        if container.claimed_seconds(stream) is None:
            raise self._refusal("it states no duration")
        if stream.cctx.colorspace in CONVERTED_HERE:
            raise self._refusal("it has an unusual colour matrix")
        if self._display.mirrored:
            raise self._refusal("it is stored mirrored")

    def _scan_times(self, stream: av.VideoStream) -> list[float]:
        """Return each frame's time, having checked that packets and frames go one to one."""
        stamps: list[int] = []
        keyframe = None
        for packet in self._demux(stream):
            if packet.pts is None:
                raise self._refusal("some frames have no timestamp")
            if packet.is_discard:
                raise self._refusal("an edit list hides some frames")
            if packet.is_corrupt:
                raise self._refusal("it is damaged or cut short")
            if packet.is_keyframe:
                keyframe = packet.pts
            if keyframe is None or packet.pts < keyframe:
                raise self._refusal("some frames come before their keyframe (an open GOP)")
            stamps.append(packet.pts)
        if len(set(stamps)) < len(stamps):
            raise self._refusal("timestamps repeat")
        stamps.sort()
        return [float((stamp - stamps[0]) * packet.time_base) for stamp in stamps]

    def _refusal(self, reason: str) -> ResightError:
        name = container.describe(self.path)
        return ResightError(f"decord cannot read {name} exactly: {reason}; {USE_PYAV}")


def _import_decord() -> ModuleType:
    if importlib.util.find_spec("decord") is None:
        raise ResightError(f"decord is not installed (it has no build for Arm); {USE_PYAV}")
    importlib.import_module("torch")  # imported after decord, torch can crash the process
    return importlib.import_module("decord")
