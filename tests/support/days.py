"""Three short dated videos in which drawn people come and go, with exact boxes."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import av
import cv2
import numpy as np

from resight.configs import load_config
from resight.pipeline import Archive, Pipeline

FPS, FRAMES = 5, 70
SIZE = (120, 240, 3)
STAY, PERIOD = 2.0, 6.0  # seconds of a visit, and from one to the next
CLOTHES = {
    "a": [(220, 30, 30), (20, 20, 20)],
    "b": [(30, 200, 40), (240, 240, 240)],
    "c": [(30, 60, 230), (230, 210, 20)],
    "d": [(240, 240, 240), (200, 30, 200)],
    "e": [(20, 20, 20), (30, 210, 210)],
}
CAST = {"mon": ["ab", "c", "ae"], "tue": ["db", "a", "cd"], "wed": ["c", "ba", "d"]}  # by period
MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)


@dataclass(frozen=True, order=True)
class Appearance:
    day: str
    start: float
    lane: int
    person: str

    def box(self, time):
        left = 15 + 120 * self.lane + round(12 * (time - self.start))
        return left, 20, left + 36, 110

    @property
    def frames(self):
        return range(round(self.start * FPS) + 1, round((self.start + STAY) * FPS) + 1)


APPEARANCES = [
    Appearance(day, PERIOD * period, lane, person)
    for day, periods in CAST.items()
    for period, people in enumerate(periods)
    for lane, person in enumerate(people)
]


def clock(day, time=0):
    return MONDAY + timedelta(days=list(CAST).index(day), seconds=time)


def film_day(path, day, dated=True):
    """Write the video, and its boxes beside it. The suffix chooses the container."""
    wall = np.random.default_rng(list(CAST).index(day)).integers(110, 140, (6, 12, 3), np.uint8)
    rows = []
    with av.open(path, "w") as container:
        if dated:
            container.metadata["creation_time"] = clock(day).isoformat()
        stream = container.add_stream("libx264", FPS, {"g": "10"}, width=SIZE[1], height=SIZE[0])
        for frame in range(1, FRAMES + 1):
            image = cv2.resize(wall, SIZE[1::-1])
            for each in APPEARANCES:
                if each.day == day and frame in each.frames:
                    left, top, right, bottom = each.box((frame - 1) / FPS)
                    image[top:65, left:right], image[65:bottom, left:right] = CLOTHES[each.person]
                    rows.append(f"{frame},-1,{left + 1},{top + 1},36,90,0.99\n")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    Path(path).with_suffix(".txt").write_text("".join(rows))
    return path


class Stop(Exception):
    pass


def run(db, *videos, stop=None, settings=(), **options):
    """The summaries of the videos that came to their end. `stop` is a video's stem and a frame."""
    config = load_config("default", ["classes=person", "embedder=stripes", *settings])
    detections = {video: video.with_suffix(".txt") for video in videos}
    summaries = []

    def on_frame(result):
        if stop == (job.path.stem, result.frame):
            raise Stop

    with suppress(Stop):
        for job in Archive(Pipeline(config, db), videos, detections=detections, **options):
            summaries.append(job.run(on_frame))
    return summaries


def owners(memory):
    """For each appearance that the memory has, the ids of the objects with boxes in it."""
    found = {}
    _, rows = memory.sql(
        'SELECT name, frame, "left", object_id FROM boxes JOIN videos ON id = video'
    )
    for name, frame, left, object_id in rows:
        place = Path(name).stem, PERIOD * ((frame - 1) // (PERIOD * FPS)), left > 120
        [each] = [a for a in APPEARANCES if (a.day, a.start, a.lane) == place]
        found.setdefault(each, set()).add(object_id)
    return found
