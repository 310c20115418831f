"""A video file or a pipe, decoded by PyAV."""

import math
import uuid
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, islice, pairwise
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from resight.common.errors import ResightError
from resight.configs.schema import SourceConfig
from resight.pipeline.sources import container
from resight.pipeline.sources.display import Display
from resight.pipeline.sources.fingerprint import fingerprint_file, running_checksums, sample_file
from resight.pipeline.sources.frame import Frame
from resight.pipeline.sources.source import Source, check_size, start_clock
from resight.pipeline.sources.timeline import Timeline

SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"}
    | {".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"}
)
MISSING_END_SECONDS = 1.0  # headers and edit lists are often out by less than this
SEEK_MARGIN_SECONDS = 2.0  # a seek in a container without an index can land late
DAMAGE = "damaged data; skipping or patching the frames that it affects"

Pictures = Iterator[tuple[float, av.VideoFrame]]  # each with its time


class VideoFile(Source):
    def __init__(self, path: Path, config: SourceConfig) -> None:
        piped_in = path == container.STANDARD_INPUT
        super().__init__(path, "stdin" if piped_in else path.name)
        self._config = config
        self.repeatable = not piped_in and path.is_file()
        self._origin: Fraction | None = None
        self._seeks = False  # a scan has shown that a stamp names just one frame

        pictures = self._read()
        opening = next(pictures, None)
        if opening is None:
            raise container.unreadable(path)
        if self.repeatable:
            pictures.close()
            self.fingerprint = fingerprint_file(path)
        else:  # a pipe can be read only once, and not ahead
            self._piped: Pictures | None = chain([opening], pictures)
            self.fingerprint = uuid.uuid4().hex

    def frames(self, first: int = 1, time: float | None = None) -> Iterator[Frame]:
        reformatter = VideoReformatter()
        for number, (seconds, picture) in enumerate(self._pictures_from(first, time), first):
            self.check_same_size((picture.width, picture.height), self._stored_size)
            yield Frame(number, seconds, self._display.show(picture, reformatter))

    def scan(self) -> list[float] | None:
        if self._origin is None or not self.repeatable:
            return None
        with container.open_stream(self.path) as stream:
            base = stream.time_base or 0
            packets = [(p.pts, p.dts) for p in self._demux(stream) if not p.is_discard]
        stamps = {pts for pts, _ in packets if pts is not None}
        decoded = [dts for _, dts in packets if dts is not None]
        if len(stamps) < len(packets) or any(a >= b for a, b in pairwise(decoded)):
            return None
        self._seeks = True
        times = (float(stamp * base - self._origin) for stamp in sorted(stamps))
        return [time for time in times if time >= 0]

    def sampled_fingerprint(self) -> str:
        return sample_file(self.path)

    def _read_checksums(self) -> NDArray[np.uint32]:
        def packets(stream: av.VideoStream) -> Iterator[bytes]:
            with suppress(ResightError):  # a run meets it again, after the frames before it
                yield from map(bytes, self._demux(stream))

        with container.open_stream(self.path) as stream:
            date = container.recorded_date(container.tags_of(stream))
            header = f"{stream.container.format.name} {date}"
            return running_checksums(header, packets(stream))

    def _pictures_from(self, first: int, time: float | None) -> Pictures:
        if not self.repeatable:
            piped, self._piped = self._piped, None
            if piped is None:
                raise ResightError(f"{self.name} can be read only once; save it to a file first")
            return islice(piped, first - 1, None)
        for pictures in self._shortcuts(time) if time else ():
            for seconds, picture in pictures:
                if seconds == time:
                    return chain([(seconds, picture)], pictures)
                if time and seconds > time:  # the keyframe was not a clean start
                    break
        return islice(self._read(), first - 1, None)

    def _shortcuts(self, time: float) -> Iterator[Pictures]:
        """Ways to start decoding shortly before `time`, the quickest first."""
        if self._seeks and time > SEEK_MARGIN_SECONDS:
            yield self._read(seek=time - SEEK_MARGIN_SECONDS)
        if skip := self._packets_before(time):
            yield self._read(skip)

    def _packets_before(self, time: float) -> int:
        """Count the packets before the last keyframe up to `time`; 0 if stamps are unreliable.

        Reading packets costs little beside decoding them, and unlike a seek it is exact.
        """
        if self._origin is None:
            return 0
        skip, latest_dts = 0, -math.inf
        with container.open_stream(self.path) as stream:
            for index, packet in enumerate(self._demux(stream)):
                if packet.dts is not None:
                    if packet.dts <= latest_dts:
                        return 0
                    latest_dts = packet.dts
                if packet.is_keyframe and packet.pts is not None:
                    if float(packet.pts * packet.time_base - self._origin) > time:
                        break
                    skip = index
        return skip

    def _read(self, skip: int = 0, seek: float = 0) -> Generator[tuple[float, av.VideoFrame]]:
        """Decode and time the pictures, after `skip` packets or from about the time `seek`."""
        with container.open_stream(self.path) as stream:
            if seek and not container.seek(stream, seek + (self._origin or 0)):
                return
            pictures = self._decode(stream, islice(self._demux(stream), skip, None))
            opening = next(pictures, None)
            if opening is None:
                return
            stamped = container.has_true_stamps(stream)
            if not skip and not seek:
                self._describe(stream, opening, stamped)
            timeline = Timeline(self.fps, self._origin, self.warn)
            for picture in chain([opening], pictures):
                time = timeline.place(_stamp(stream, picture) if stamped else None)
                yield time, picture
            self._check_end(stream, time + float(picture.duration * (stream.time_base or 0)))

    def _describe(self, stream: av.VideoStream, opening: av.VideoFrame, stamped: bool) -> None:
        """Take the video's properties from its header and its first picture."""
        self._origin = _stamp(stream, opening) if stamped else None
        self._stored_size = (opening.width, opening.height)
        self._display = Display.of(stream, opening)
        self.width, self.height = self._display.size
        check_size(container.describe(self.path), self.width, self.height)
        chosen_rate = self._config.fps if self._origin is None else None
        self.fps = chosen_rate or container.nominal_rate(stream)
        self.expected_frames = container.claimed_frames(stream)
        self.start = start_clock(self._config, container.recorded_date(container.tags_of(stream)))

    def _demux(self, stream: av.VideoStream) -> Iterator[av.Packet]:
        try:
            packets = stream.container.demux(stream)  # type: ignore[attr-defined]
            yield from (packet for packet in packets if packet.size)
        except av.InvalidDataError:
            self.warn("damaged beyond reading part of the way through; stopping there")
        except av.FFmpegError as error:
            raise ResightError(
                f"reading {container.describe(self.path)} failed: {error.strerror}; "
                "check the file and its drive, and run again"
            ) from error

    def _decode(
        self, stream: av.VideoStream, packets: Iterable[av.Packet]
    ) -> Iterator[av.VideoFrame]:
        for packet in chain(packets, [None]):  # None drains the decoder
            try:
                pictures = stream.decode(packet)
            except av.FFmpegError:
                self.warn(DAMAGE)
                continue
            for picture in pictures:
                if picture.is_corrupt:
                    self.warn(DAMAGE)
                yield picture

    def _check_end(self, stream: av.VideoStream, end: float) -> None:
        # Only a header that counts frames gives the length of the video rather than of its sound.
        claimed = container.claimed_seconds(stream) if stream.frames else None
        if claimed and claimed - end > MISSING_END_SECONDS:
            self.warn("ends early, at %.1f s of the %.1f s in its header", end, claimed)


def _stamp(stream: av.VideoStream, picture: av.VideoFrame) -> Fraction | None:
    return None if picture.pts is None or not stream.time_base else picture.pts * stream.time_base
