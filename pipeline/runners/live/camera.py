"""Staying connected to one camera, in a thread of its own."""

import errno
import logging
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic

import av

from resight.configs import ResightError
from resight.pipeline.runners.live import decoding
from resight.pipeline.runners.live.address import Address
from resight.pipeline.runners.live.connection import CameraConnection
from resight.pipeline.sources.display import Display

MIN_RETRY_SECONDS = 0.5  # before trying again; it doubles with each failure
MAX_RETRY_SECONDS = 15.0
STABLE_SECONDS = 10.0  # of pictures, after which the waits start short again
REFUSALS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError)

logger = logging.getLogger(__name__)


class Camera:
    """Any thread may read how it stands."""

    def __init__(self, address: Address, name: str, named: bool) -> None:
        self.name = name
        self.named = named  # by the user, so that the memory knows it from run to run
        self.error: str | None = None  # why it was given up
        self.delay = 0.0  # seconds from the last frame's arrival to its result
        self.connections: deque[CameraConnection] = deque()  # those not yet run to their end
        self._address = address
        self._display: Display | None = None  # of the first picture, so zones and places hold
        self._size = (0, 0)
        self._problem: str | None = None  # the last one reported
        self._frames = self._dropped = 0  # of earlier connections
        self._thread: threading.Thread | None = None

    @property
    def frames(self) -> int:
        """How many it has sent, dropped ones included."""
        return self._frames + sum(each.frames for each in list(self.connections))

    @property
    def dropped(self) -> int:
        return self._dropped + sum(each.dropped for each in list(self.connections))

    @property
    def connected(self) -> bool:
        return any(not each.over for each in list(self.connections))

    @property
    def alive(self) -> bool:
        """Whether more may come of it."""
        return bool((self._thread and self._thread.is_alive()) or self.connections)

    def start(self, stop: threading.Event, on_news: Callable[[], object]) -> None:
        # A daemon, because nothing can interrupt a read of a silent pipe.
        self._thread = threading.Thread(target=self._run, args=(stop, on_news), daemon=True)
        self._thread.start()

    def join(self, timeout: float) -> None:
        if self._thread:
            self._thread.join(timeout)

    def retire(self) -> None:
        """Let go of the oldest connection."""
        spent = self.connections.popleft()
        self._frames, self._dropped = self._frames + spent.frames, self._dropped + spent.dropped

    def _run(self, stop: threading.Event, on_news: Callable[[], object]) -> None:
        wait = MIN_RETRY_SECONDS
        while True:
            began, problem, explained = monotonic(), "the stream ended", False
            try:
                with av.logging.Capture():  # FFmpeg's own messages can quote the address
                    self._receive(stop, on_news)
            except Exception as error:  # a traceback would end the thread, and could quote it too
                problem, explained = _explain(error, self._address), isinstance(error, ResightError)
                if not self._display and self._hopeless(error):
                    self.error = problem
            if self._address.is_pipe and not self._display and not explained:
                self.error = "it holds no readable video; pipe in MPEG-TS or Matroska"
            if self.error or self._address.is_pipe or stop.is_set():
                return
            if not self._problem and monotonic() - began >= STABLE_SECONDS:
                wait = MIN_RETRY_SECONDS
            if problem != self._problem:
                self._problem = problem
                logger.warning("%s: %s; trying again until it is back", self.name, problem)
            if stop.wait(wait):
                return
            wait = min(2 * wait, MAX_RETRY_SECONDS)

    def _receive(self, stop: threading.Event, on_news: Callable[[], object]) -> None:
        connection = None
        try:
            with self._address.open() as container:
                stream = decoding.video_of(container)
                for picture in decoding.pictures(container, stream):
                    if stop.is_set():
                        return
                    if picture:
                        connection = connection or self._connected(stream, picture)
                        self._check_size(picture, connection.display)
                    if connection:
                        connection.offer(picture)
                        on_news()
        finally:
            if connection:
                connection.over = True

    def _connected(self, stream: av.VideoStream, picture: av.VideoFrame) -> CameraConnection:
        if self._problem:
            self._problem = None
            logger.warning("%s: connected now", self.name)
        if not self._display:
            self._display, self._size = Display.of(stream, picture), (picture.width, picture.height)
        self.connections.append(CameraConnection(self._display))
        return self.connections[-1]

    def _check_size(self, picture: av.VideoFrame, display: Display) -> None:
        if (size := (picture.width, picture.height)) != self._size:
            self._size = size
            logger.warning("%s: now %dx%d; scaling to %dx%d", self.name, *size, *display.size)

    def _hopeless(self, error: Exception) -> bool:
        """Of a camera that has never worked. One on the network may only be switched off."""
        return not self._address.is_network or isinstance(error, (ResightError, *REFUSALS))


def _explain(error: Exception, address: Address) -> str:
    """Never `str` of FFmpeg's error, which quotes the address."""
    if isinstance(error, ResightError):
        return str(error)
    if isinstance(error, REFUSALS):
        return "access was refused; check the user and the password"
    if isinstance(error, av.ExitError | TimeoutError):
        return "the stream is silent"
    if address.is_encrypted and getattr(error, "errno", None) == errno.EIO:
        return "TLS failed; if it signs its own certificate, name that in SSL_CERT_FILE"
    cause = getattr(error, "strerror", None) or type(error).__name__
    return f"cannot read it ({cause}); check that it is on and in reach"
