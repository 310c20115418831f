"""Does a long run stay flat in memory and in time? Prints a row for each ten minutes of video.

The footage is drawn: striped cards that drift on a wall, with exact boxes. One comes each second
and stays for nine, and every sixteenth has been before. One more stays throughout, but is hidden
for one second in three. Each card has a random query embedding, with noise in each frame, and
those are its looks (`embedder: query`). All after the detector is real. Linux only.
"""

import argparse
import resource
import time
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from resight.configs import load_config
from resight.memory import Memory
from resight.pipeline import Detections, Pipeline

COLUMNS, ROWS, SLOT = 7, 3, 80  # places on the wall, and their size in pixels
CARD = (32, 48)  # pixels
QUERY, NOISE = 256, 0.05  # numbers in an embedding, and their change from frame to frame
STAY = 9  # seconds
RETURNS = 16  # one in this many
BLINK = 3  # seconds
ROW_EVERY = 600  # seconds of video
MB = 1e6

_noise = np.random.default_rng(0).integers(90, 160, (ROWS * 8, COLUMNS * 8, 3), np.uint8)
WALL = cv2.resize(_noise, (COLUMNS * SLOT, ROWS * SLOT))


@lru_cache(2 * STAY)
def card(number: int) -> tuple[np.ndarray, np.ndarray]:
    """Its picture and its query embedding."""
    chance = np.random.default_rng(number)
    colours = chance.integers(20, 220, (6, 2, 3), np.uint8)
    return cv2.resize(colours, CARD, interpolation=cv2.INTER_NEAREST), chance.normal(size=QUERY)


def shoot(now: float) -> tuple[np.ndarray, Detections]:
    shown = [(0, 0, 0.0)] if now % BLINK < BLINK - 1 else []  # card, place and seconds in view
    for arrival in range(max(1, int(now) - STAY + 1), int(now) + 1):
        number = arrival if arrival % RETURNS else arrival // 2 - 1 | 1
        if arrival > 2 * RETURNS or number == arrival:
            shown.append((number, 1 + arrival % (COLUMNS * ROWS - 1), now - arrival))
    image, boxes, queries = WALL.copy(), [], []
    for number, place, age in shown:
        left, top = place % COLUMNS * SLOT + 8 + round(3 * age), place // COLUMNS * SLOT + 16
        light = 1 + 0.1 * np.sin(2 * now + number)  # so that every second brings another view
        right, bottom = left + CARD[0], top + CARD[1]
        picture, query = card(number)
        image[top:bottom, left:right] = cv2.convertScaleAbs(picture, alpha=light)
        queries.append(query)
        boxes.append((left, top, right, bottom))
    noisy = np.random.default_rng(round(now * 1000)).normal(queries, NOISE).astype(np.float32)
    return image, replace(Detections.of(boxes, 0.95, labels=["card"]), queries=noisy)


def resident() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / MB


def run(db: Path, seconds: int, fps: int, every: int) -> None:
    print("minutes  objects    views  ms a frame  process MB  index MB  file MB")
    with Pipeline(load_config("default", ["embedder=query"]), db).feed() as feed:
        spent = 0.0
        for frame in range(seconds * fps):
            image, detections = shoot(frame / fps)
            started = time.process_time()
            feed.step(image, frame / fps, detections)
            spent += time.process_time() - started
            if (frame + 1) % (every * fps) == 0:
                counts = "SELECT (SELECT count(*) FROM objects), (SELECT count(*) FROM main.views)"
                _, [(objects, views)] = Memory(db).sql(counts)
                index = sum(path.stat().st_size for path in db.parent.glob("*.faiss"))
                print(
                    f"{(frame + 1) / fps / 60:7.0f} {objects:8} {views:8}"
                    f" {1000 * spent / every / fps:11.2f} {resident():11.0f}"
                    f" {index / MB:9.0f} {db.stat().st_size / MB:8.0f}",
                    flush=True,
                )
                spent = 0.0
    most = "SELECT max(n) FROM (SELECT count(*) AS n FROM sightings GROUP BY object_id)"
    _, [(sightings,)] = Memory(db).sql(most)
    print(f"most sightings of one object: {sightings}")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / MB:.0f} MB")
    print(f"faults that `check` finds: {Memory(db).check()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=180)
    parser.add_argument("--fps", type=int, default=3)
    parser.add_argument("--every", type=int, default=ROW_EVERY, help="seconds between rows")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        run(Path(folder, "length.db"), args.minutes * 60, args.fps, args.every)
