"""Staged video for identity tests: real photographs on a backdrop, with exact boxes."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from resight.memory import Memory
from resight.pipeline import Detections, Pipeline

WIDTH, HEIGHT = 640, 360
LABELS = ("cup", "cat", "car", "truck", "person")


@dataclass(frozen=True)
class Prop:
    picture: np.ndarray
    x: float
    y: float = 100
    height: int = 120
    label: str = "cup"

    @property
    def box(self):
        width = round(self.height * self.picture.shape[1] / self.picture.shape[0])
        return round(self.x), round(self.y), round(self.x) + width, round(self.y) + self.height


@cache
def backdrop(seed=0):
    """A wall three frames wide, for the camera to pan over."""
    noise = np.random.default_rng(seed).integers(60, 200, (HEIGHT // 12, WIDTH // 4, 3), np.uint8)
    return cv2.resize(noise, (3 * WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def shoot(props, pan=0, light=1.0):
    """A frame and the detections of the props that are wholly in it."""
    wall = backdrop().copy()
    for prop in props:
        left, top, right, bottom = prop.box
        size = right - left, bottom - top
        wall[top:bottom, left:right] = cv2.resize(prop.picture, size, interpolation=cv2.INTER_AREA)
    image = cv2.convertScaleAbs(wall[:, pan : pan + WIDTH], alpha=light)
    seen = [prop for prop in props if pan <= prop.box[0] and prop.box[2] <= pan + WIDTH]
    boxes = [np.subtract(prop.box, (pan, 0, pan, 0)) for prop in seen]
    return image, Detections.of(boxes, 0.95, [LABELS.index(p.label) for p in seen], LABELS)


class Shoot:
    """Films acts one after another into a feed."""

    def __init__(self, feed, fps):
        self.feed, self.fps, self.frame = feed, fps, 0
        self.results = []

    def act(self, seconds, props=(), **camera):
        """`props`, and each of the camera's settings, may be a function of the act's time."""
        for n in range(round(seconds * self.fps)):
            now = {
                key: value(n / self.fps) if callable(value) else value
                for key, value in {"props": props, **camera}.items()
            }
            image, detections = shoot(**now)
            self.results.append(self.feed.step(image, self.frame / self.fps, detections))
            self.frame += 1

    def wait(self, seconds):
        """An empty scene, of which only the two ends are filmed."""
        self.act(3)
        self.frame += round((seconds - 4) * self.fps)
        self.act(1)


def film(db, script, fps=5, config="default"):
    with Pipeline(config, db).feed() as feed:
        script(Shoot(feed, fps))
    return Memory(db)


def arrivals(memory, **scope):
    """Each arrival's verdict as announced, with the object that it now leads to."""
    events = memory.events(type=["new", "seen_before", "unsure"], **scope)
    return [(event.type, event.object_id) for event in events]
