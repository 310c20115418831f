"""A caller's own detector and embedder, for video of coloured squares on grey."""

import cv2
import numpy as np

from resight.pipeline import Detections
from resight.pipeline.rendering.encoding import write_video
from resight.pipeline.sources.frame import Frame

RED, GREEN, BLUE = (220, 30, 30), (30, 220, 30), (30, 30, 220)
FPS, SIDE = 10, 60


def colours(crop):
    """A colour histogram, not of unit length."""
    return np.sqrt(cv2.calcHist([crop], [0, 1, 2], None, [4] * 3, [0, 256] * 3).ravel())


def picture(squares):
    """`squares` are colours by their left edge."""
    image = np.full((180, 320, 3), 128, np.uint8)
    for left, colour in squares.items():
        image[60 : 60 + SIDE, left : left + SIDE] = colour
    return image


def write_squares(path, *acts, seconds=4):
    images = [picture(act) for act in acts for _ in range(seconds * FPS)]
    write_video((Frame(n + 1, n / FPS, image) for n, image in enumerate(images)), path, FPS)
    return path


class Squares:
    """Finds what is not grey. Blue squares are goats, and the rest cows."""

    labels = ("Cow", "goat")

    def __init__(self, space=None, length=64, score=0.9):
        self.space, self.length, self.score = space, length, score

    def detect(self, images):
        return [self.detect_one(image) for image in images]

    def detect_one(self, image):
        _, _, stats, _ = cv2.connectedComponentsWithStats((np.ptp(image, axis=2) > 90).view("u1"))
        boxes = [(x, y, x + w, y + h) for x, y, w, h, area in stats[1:] if area > SIDE]
        crops = [image[top:bottom, left:right] for left, top, right, bottom in boxes]
        classes = [int(crop[..., 2].mean() > 128) for crop in crops]
        vectors = (
            [np.resize(colours(crop) + 1, self.length) for crop in crops] if self.space else None
        )
        return Detections.of(
            boxes, self.score, classes, self.labels, vectors=vectors, space=self.space
        )


class Colours:
    def __init__(self, space="colours", length=64):
        self.space, self.length = space, length

    def embed(self, crops):
        return [np.resize(colours(crop) + 1, self.length) for crop in crops]
