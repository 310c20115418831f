"""Open a video's container, and read what its header claims."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from resight.common.errors import ResightError
from resight.pipeline.sources.pipes import READ_BYTES, STANDARD_INPUT, open_pipe, peeked
from resight.pipeline.sources.source import MAX_PIXELS, check_size

ASSUMED_FPS = 25.0  # of a stream that names no rate, as in FFmpeg
DATE_TAGS = ("com.apple.quicktime.creationdate", "creation_time")  # the first survives an export
TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg plays text files as terminal art
DECODING = {"max_pixels": str(2 * MAX_PIXELS)}  # bounds the memory, and lets ours be the message
OPTIONS = {"protocol_whitelist": "file", **DECODING}  # a playlist must not reach the network

# Importing torchvision 0.21 turns FFmpeg's own messages on, and they can quote a stream's address.
logging.getLogger("libav").setLevel(logging.CRITICAL)


@contextmanager
def open_stream(path: Path) -> Iterator[av.VideoStream]:
    """Open the video stream of a file, a pipe or standard input."""
    if path == STANDARD_INPUT and sys.stdin.isatty():
        raise ResightError("standard input is a terminal; pipe a video in, or name a file")
    # FFmpeg's own wait for a silent pipe would hold a signal up. And given a relative "12:30.mp4",
    # it would look for a protocol named "12".
    pipe = open_pipe(path) if path.is_fifo() else peeked(path)
    file = pipe or (sys.stdin.buffer if path == STANDARD_INPUT else str(path.absolute()))
    try:
        container = av.open(file, "r", options=OPTIONS, buffer_size=READ_BYTES)
    except FileNotFoundError, PermissionError:
        raise
    except av.FFmpegError as error:
        raise unreadable(path) from error
    with container:
        stream = footage_in(container)
        if stream is None:
            raise ResightError(f"{describe(path)} has no video that can be decoded; check the file")
        check_size(describe(path), stream.cctx.width, stream.cctx.height)
        stream.cctx.options = dict(DECODING)
        # One thread costs least, and with more FFmpeg neither flags nor mends damage repeatably.
        stream.cctx.thread_count = 1
        yield stream


def footage_in(container: InputContainer) -> av.VideoStream | None:
    return next(filter(_is_footage, container.streams.video), None)


def seek(stream: av.VideoStream, stamp: float) -> bool:
    """Go to a keyframe near a stamp in seconds, and say whether that worked."""
    try:
        offset = int(stamp / (stream.time_base or 1))
        stream.container.seek(offset, stream=stream)  # type: ignore[attr-defined]
    except av.FFmpegError:
        return False
    return True


def describe(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def unreadable(path: Path) -> ResightError:
    if path == STANDARD_INPUT or not path.is_file():
        problem = "holds no readable video; pipe in MPEG-TS, Matroska or fragmented MP4"
    elif path.stat().st_size == 0:
        problem = "is empty; copy it again"
    else:
        problem = "is not a video, or is damaged or unfinished; copy it again or repair it"
    return ResightError(f"{describe(path)} {problem}")


def nominal_rate(stream: av.VideoStream) -> float:
    return float(stream.guessed_rate or stream.average_rate or ASSUMED_FPS)


def claimed_seconds(stream: av.VideoStream) -> float | None:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    duration = stream.container.duration  # type: ignore[attr-defined]
    return duration / av.time_base if duration else None


def claimed_frames(stream: av.VideoStream) -> int | None:
    return stream.frames or round((claimed_seconds(stream) or 0) * nominal_rate(stream)) or None


def tags_of(stream: av.VideoStream) -> dict[str, str]:
    tags = stream.metadata | stream.container.metadata
    return {key.lower(): text for key, text in tags.items()}


def read_tags(path: Path) -> dict[str, str]:
    """Empty for what is no video file. A pipe is not opened, since that would use it up."""
    with suppress(ResightError, OSError):
        if path != STANDARD_INPUT and path.is_file():
            with open_stream(path) as stream:
                return tags_of(stream)
    return {}


def recorded_date(tags: Mapping[str, str]) -> str:
    return next((tags[key] for key in DATE_TAGS if key in tags), "")


def has_true_stamps(stream: av.VideoStream) -> bool:
    """Whether packets are stamped with the time at which they are shown."""
    container = stream.container.format
    if container.flags & Flags.no_timestamps.value:  # type: ignore[operator]
        return False
    return not (container.name == "avi" and stream.cctx.has_b_frames)


def _is_footage(stream: av.VideoStream) -> bool:
    is_cover_art = Disposition.attached_pic in stream.disposition
    codec = stream.cctx  # None where FFmpeg has no decoder
    return bool(codec) and codec.name not in TEXT_CODECS and not is_cover_art
