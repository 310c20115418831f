"""Real memories of a few things, each from a photo that is held in view."""

import sqlite3
from contextlib import closing

import cv2

from resight.configs import load_config
from resight.pipeline import Detections, Pipeline
from resight.pipeline.sources import read_image

SIDE = 320  # pixels


def photo(data, thing, number=0):
    """One of the DreamBooth photos of a thing such as `dog/dog2`."""
    path = sorted((data / "instances/dreambooth" / thing).glob("*.jpg"))[number]
    return cv2.resize(read_image(path), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def whole(label):
    return Detections.of([0, 0, SIDE, SIDE], labels=[label])


def show(db, image, detections, *settings):
    """Run one video of `image`, and return the ids and verdicts of what was in it."""
    with Pipeline(load_config("default", settings), db).feed() as feed:
        for step in range(10):
            result = feed.step(image, step / 5, detections)
    return [(thing.object_id, thing.verdict) for thing in result.in_view]


def rows(db, query, *parameters):
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(query, parameters).fetchall()
