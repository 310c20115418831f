"""`Live`: cameras in, verdicts as they happen."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from time import monotonic

from threadpoolctl import threadpool_limits

from resight.configs import ResightError
from resight.memory.records import Event
from resight.memory.store.database import writing
from resight.models.embedders.base import BLANK
from resight.pipeline.detection.detectors import Detected
from resight.pipeline.reid.results import Result
from resight.pipeline.runners.components import Components
from resight.pipeline.runners.live.address import Address
from resight.pipeline.runners.live.camera import Camera
from resight.pipeline.runners.live.sampler import Sampler
from resight.pipeline.runners.live.session_group import SessionGroup
from resight.pipeline.runners.summary import Summary, summarise

CLOSE_TIMEOUT_SECONDS = 1.0  # that a camera gets to close its connection

logger = logging.getLogger(__name__)

Addresses = Mapping[str, str] | Iterable[str | tuple[str, str]]


class Live:
    """Runs streams, webcams and pipes into a pipeline's memory, until they end or it is stopped.

    `cameras` are addresses, or names with addresses. By default they are those of the config.
    """

    def __init__(self, pipeline: Components, cameras: Addresses | None = None) -> None:
        self.cameras = _cameras(pipeline, cameras)
        self._pipeline = pipeline
        self._stop = threading.Event()

    def stop(self) -> None:
        """Have `run` finish its videos and return. Any thread or callback may call it."""
        self._stop.set()

    def run(
        self,
        on_event: Callable[[Event], object] = lambda _: None,
        on_frame: Callable[[Camera, Result], object] = lambda *_: None,
        on_video: Callable[[Camera, Summary], object] = lambda *_: None,
    ) -> None:
        """`on_event` gets each event once it is committed, `on_frame` what is in view in each
        frame that was not dropped, and `on_video` the summary of each connection as it ends.
        They are called in this thread, and frames are dropped while they run.
        """
        with writing(self._pipeline.db) as connection, self._sampling() as sampler:
            group = SessionGroup(self._pipeline, connection, on_event)

            def end(camera: Camera) -> None:
                if camera in group.sessions:
                    on_video(camera, summarise(connection, group.end(camera)))

            try:
                for _ in self._while_watching():
                    for camera, detected in sampler.collect():
                        on_frame(camera, self._add(group, camera, detected))
                        group.commit_if_due()
                    for camera in filter(sampler.is_through, self.cameras):
                        end(camera)
                        camera.retire()
                    group.commit_if_due()
            finally:
                for camera in self.cameras if group.is_consistent else ():
                    end(camera)

    def _add(self, group: SessionGroup, camera: Camera, detected: Detected) -> Result:
        connection = camera.connections[0]
        if camera not in group.sessions:
            specs, (width, height) = self._pipeline.detectors.specs(), connection.display.size
            video = {"name": camera.name, "width": width, "height": height}
            name = camera.name if camera.named else None
            group.begin(camera, specs, name, connection.start, **video)
        result = group.add(camera, *detected)
        camera.delay = monotonic() - connection.origin - result.time
        return result

    def _while_watching(self) -> Iterator[None]:
        """Goes on while a camera does. One that fails is an error only if none is left."""
        watched = list(self.cameras)
        while watched and not self._stop.is_set():
            yield
            for camera in [camera for camera in watched if not camera.alive]:
                watched.remove(camera)
                if camera.error and not watched:
                    raise ResightError(f"{camera.name}: {camera.error}")
                if camera.error:
                    logger.warning("%s: %s. Going on without it", camera.name, camera.error)

    @contextmanager
    def _sampling(self) -> Iterator[Sampler]:
        news = threading.Event()
        for camera in self.cameras:
            camera.start(self._stop, news.set)
        try:
            detectors = self._pipeline.detectors
            self._warm_up()
            with ThreadPoolExecutor(detectors.batch_size) as pool, threadpool_limits(1):
                yield Sampler(self.cameras, detectors, pool, news)
        finally:
            self.stop()
            deadline = monotonic() + CLOSE_TIMEOUT_SECONDS
            for camera in self.cameras:
                camera.join(max(0, deadline - monotonic()))

    def _warm_up(self) -> None:
        """Load the built-in embedders now, or the first thing of a kind would wait for one."""
        pipeline = self._pipeline
        labels = pipeline.config.classes or pipeline.detectors.labels
        built_in = (label for label in labels if not pipeline.embedders.own_for(label))
        for embedder in filter(None, set(map(pipeline.embedders.for_label, built_in))):
            embedder.embed([BLANK])


def _cameras(pipeline: Components, given: Addresses | None) -> list[Camera]:
    config = pipeline.config
    if given is None:
        given = {name: c.url.get_secret_value() for name, c in config.cameras.items() if c.url}
    listed = list(given.items() if isinstance(given, Mapping) else given)
    if not listed:
        raise ResightError("no camera to watch; name one, or list `cameras` in the config")

    cameras, uses = [], Counter[str]()
    for entry in listed:
        name, text = (config.camera, entry) if isinstance(entry, str) else entry
        address = Address(text)
        uses[shown := name or address.name] += 1
        if uses[shown] > 1 and (name or not address.is_network):
            raise ResightError(f"two cameras are called {shown}; give each as NAME=ADDRESS")
        suffix = f" #{uses[shown]}" if uses[shown] > 1 else ""
        cameras.append(Camera(address, shown + suffix, named=bool(name)))
    return cameras
