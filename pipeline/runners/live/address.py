"""Where a camera is, and how FFmpeg reaches it. Only `name` is fit to be shown."""

import re
import ssl
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import av
from av.container import InputContainer

from resight.configs import ResightError
from resight.pipeline.sources.container import DECODING
from resight.pipeline.sources.pipes import (
    QUICK_START,
    READ_BYTES,
    STANDARD_INPUT,
    is_pipe,
    open_pipe,
)

CONNECT_TIMEOUT_SECONDS = 10.0
READ_TIMEOUT_SECONDS = 5.0  # without data, after which a stream is taken for lost
SCHEMES = ("rtsp", "rtsps", "http", "https")
NETWORK = {
    "protocol_whitelist": "tcp,tls,http,https,rtp,crypto",  # a playlist must not reach files
    "rtsp_transport": "tcp",  # UDP would lose packets just when the machine is busiest
    "allowed_media_types": "video",
}
# By platform: FFmpeg's input device, and what `webcam:X` stands for.
WEBCAMS = {
    "linux": ("v4l2", "/dev/video{}"),
    "darwin": ("avfoundation", "{}:none"),
    "win32": ("dshow", "video={}"),
}

_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_WEBCAM = re.compile(r"webcam:(.+)|/dev/video(\d+)|/dev/v4l/.+")


def is_camera(text: str) -> bool:
    """Whether this names a stream or a webcam. A pipe may or may not be live."""
    return bool(_URL.match(text) or _WEBCAM.fullmatch(text))


class Address:
    def __init__(self, text: str) -> None:
        self._text = text
        self.is_network = bool(_URL.match(text))
        self.is_encrypted = text.lower().startswith(("rtsps:", "https:"))
        self.is_pipe = not is_camera(text)
        if self.is_network:
            self.name = _host(text)
        elif not self.is_pipe or is_pipe(Path(text)):
            self.name = "stdin" if Path(text) == STANDARD_INPUT else text
        else:  # not quoted, since it may be an address with a slip in it
            raise ResightError(
                "a camera must be an rtsp:// or http:// address, webcam:N or a pipe; "
                "run files on their own"
            )

    @contextmanager
    def open(self) -> Iterator[InputContainer]:
        options = {**DECODING, **QUICK_START}
        with ExitStack() as stack:
            if self.is_network:
                waits = CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS
                # PyAV's FFmpeg looks for certificates only where Red Hat keeps them.
                if trusted := ssl.get_default_verify_paths().cafile:
                    options["ca_file"] = trusted
                opened = av.open(self._text, "r", options=options | NETWORK, timeout=waits)
            elif self.is_pipe:
                pipe = stack.enter_context(closing(open_pipe(Path(self._text))))
                options["protocol_whitelist"] = "file"
                opened = av.open(pipe, "r", options=options, buffer_size=READ_BYTES)
            else:
                opened = _open_webcam(self._text, options)
            yield stack.enter_context(opened)


def _open_webcam(text: str, options: dict[str, str]) -> InputContainer:
    device, pattern = WEBCAMS.get(sys.platform, WEBCAMS["linux"])
    name = pattern.format(text.removeprefix("webcam:")) if text.startswith("webcam:") else text
    if device == "avfoundation":  # it asks for 29.97, which most cameras refuse
        options = options | {"framerate": "30"}
    return av.open(
        name, "r", device, options=options, timeout=(CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS)
    )


def _host(url: str) -> str:
    """Host and port alone: some cameras take their password in the path."""
    try:
        parts = urlsplit(url)
        sound = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.fragment
    except ValueError:
        sound = False
    if not sound or "@" in parts.query:
        raise ResightError(
            "a stream's address is malformed; in a password write / ? # @ as %2F %3F %23 %40"
        )
    if parts.scheme not in SCHEMES:
        raise ResightError(
            f"{parts.scheme}:// is not one of {', '.join(SCHEMES)}; pipe it in through ffmpeg"
        )
    return parts.netloc.rpartition("@")[2]
