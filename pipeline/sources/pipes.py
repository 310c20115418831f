"""Telling a pipe from a camera, which cannot wait, from one with a recording, which can."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from time import monotonic

import av

STANDARD_INPUT = Path("-")
READ_BYTES = 4096  # few, so that a live pipe's frames do not wait for a buffer to fill
QUICK_START = {"analyzeduration": "500000"}  # microseconds of a stream that FFmpeg studies first

BACKLOG_SECONDS = 1.0  # in which a camera makes up for the time that resight took to start
TRIAL_SECONDS = 1.5  # after that, over which the pace is measured
REAL_TIME_PACE = (0.75, 1.33)  # the slowest and the fastest pace that is taken for it
MAX_TRIAL_PACKETS = 2000  # read ahead; no camera sends this many so soon
MOST_BYTES = 2**28

_peeked: dict[Path, Pipe] = {}


class Pipe:
    """Gives again what `pace` has read. Unbuffered, so a blocked read holds no lock."""

    def __init__(self, path: Path) -> None:
        piped_in = path == STANDARD_INPUT
        self._file = io.FileIO(sys.stdin.fileno() if piped_in else path, closefd=not piped_in)
        self._ahead = io.BytesIO()
        self._peeking = False

    def read(self, size: int) -> bytes:
        if not self._peeking:
            return self._ahead.read(size) or self._file.read(size)
        data = self._file.read(size) if self._ahead.tell() < MOST_BYTES else b""
        self._ahead.write(data)
        return data

    def close(self) -> None:
        self._file.close()

    def pace(self) -> float | None:
        """Seconds of video that come in a second; None if it ends first, or races ahead."""
        self._peeking = True
        try:
            with suppress(av.FFmpegError):
                return _pace(self._stamps())
            return None
        finally:
            self._peeking = False
            self._ahead.seek(0)

    def _stamps(self) -> Iterator[float]:
        options = {"protocol_whitelist": "file", **QUICK_START}
        with av.open(self, "r", options=options, buffer_size=READ_BYTES) as container:
            for stream in container.streams.video[:1]:
                for packet in islice(container.demux(stream), MAX_TRIAL_PACKETS):
                    if (stamp := packet.pts if packet.dts is None else packet.dts) is not None:
                        yield float(stamp * packet.time_base)


def is_pipe(path: Path) -> bool:
    with suppress(OSError, ValueError):
        mode = os.fstat(sys.stdin.fileno()) if path == STANDARD_INPUT else path.stat()
        return stat.S_ISFIFO(mode.st_mode) or stat.S_ISSOCK(mode.st_mode)
    return False


def comes_in_real_time(path: Path) -> bool:
    """Watch a pipe for a moment. Whoever opens it next still gets it from its start."""
    pipe = _peeked[path] = open_pipe(path)
    slowest, fastest = REAL_TIME_PACE
    return slowest <= (pipe.pace() or 0) <= fastest


def peeked(path: Path) -> Pipe | None:
    return _peeked.pop(path, None)


def open_pipe(path: Path) -> Pipe:
    return peeked(path) or Pipe(path)


def _pace(stamps: Iterator[float]) -> float | None:
    opened = began = origin = None
    for stamp in stamps:
        now = monotonic()
        opened = opened or now
        if began is None or origin is None:
            began, origin = (now, stamp) if now - opened >= BACKLOG_SECONDS else (None, None)
        elif now - began >= TRIAL_SECONDS:
            return (stamp - origin) / (now - began)
    return None
