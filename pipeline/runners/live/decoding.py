"""Decoding a live stream without falling behind it."""

from collections.abc import Iterator
from contextlib import suppress
from time import monotonic, sleep

import av
from av.container import InputContainer

from resight.configs import ResightError
from resight.pipeline.sources import container as containers
from resight.pipeline.sources.source import check_size

PICTURE_TIMEOUT_SECONDS = 30.0  # of data without one, after which a stream is taken for lost
MAX_DECODE_LAG_SECONDS = 0.5  # that decoding may lag before it skips to the next keyframe
SEGMENT_PACE = 1.2  # times real time, at which an HLS segment is played out


def video_of(container: InputContainer) -> av.VideoStream:
    playlist = container.format.name in ("hls", "rtsp")
    if container.duration if playlist else (container.size or 0) > 0:
        raise ResightError("it is a recording, not a live stream; download it, and run the file")
    stream = containers.footage_in(container)
    if stream is None:
        raise ResightError("it has no video that can be decoded; check the address")
    check_size("its picture", stream.cctx.width, stream.cctx.height)
    stream.cctx.options = dict(containers.DECODING)
    stream.cctx.thread_type = "SLICE"  # threads by frame would hold frames back
    return stream


def pictures(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame | None]:
    """Each frame as it comes, or None for one that there was no time to decode."""
    interval = 1 / containers.nominal_rate(stream)
    pause = interval / SEGMENT_PACE if container.format.name == "hls" else 0
    behind, skipping, shown = 0.0, False, monotonic()
    for packet in container.demux():  # sound too, or it could hide that the pictures have stopped
        began = monotonic()
        if packet.stream is stream and packet.size:
            skipping = (skipping and not packet.is_keyframe) or behind > MAX_DECODE_LAG_SECONDS
            for picture in [None] if skipping else _decode(stream, packet):
                shown = began if picture else shown
                yield picture
            behind = max(0, behind + monotonic() - began - interval)
            sleep(max(0, began + pause - monotonic()))
        if began - shown > PICTURE_TIMEOUT_SECONDS:
            raise TimeoutError


def _decode(stream: av.VideoStream, packet: av.Packet) -> list[av.VideoFrame]:
    with suppress(av.FFmpegError):  # the next keyframe mends it
        return stream.decode(packet)
    return []
