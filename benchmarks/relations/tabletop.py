"""Does the history tell which bottle was taken, when, and when it came back? And at what cost?

    python -m benchmarks.relations.tabletop history ../shared/data/tabletop [--db FILE]
    python -m benchmarks.relations.tabletop cost

A memory that already holds the videos is scored as it is.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import yaml

from resight.configs import load_config
from resight.memory import Memory
from resight.memory.records import Relation, State
from resight.pipeline import Detections, Pipeline
from resight.pipeline.relations import Relations

LABELS = Path(__file__).with_name("tabletop_model_labelled.yaml")
TOLERANCE = 1.0  # seconds
LABEL_STEP = 0.1  # seconds between the frames that were labelled
GRIP_DELAY = 0.3  # seconds after a thing was last still, within which it must be held
COST_SECONDS = 60


def entries(memory: Memory, object_id: int, video: int, word: str) -> list[State | Relation]:
    return [
        entry
        for entry in memory.history(object_id).timeline
        if isinstance(entry, State | Relation)
        and entry.start.video == video
        and word == (entry.state if isinstance(entry, State) else entry.relation)
    ]


def handlings(memory: Memory, object_id: int, video: int) -> Iterator[tuple[str, float]]:
    """Taken: held as it ceases to be still. Returned: held as it comes to be still."""
    held = entries(memory, object_id, video, "held")
    for still in entries(memory, object_id, video, "still"):
        for what, when in ("returned", still.start.time), ("taken", still.end.time):
            if any(h.start.time - GRIP_DELAY <= when <= h.end.time for h in held):
                yield what, when


def score_bottles(memory: Memory, video: int) -> None:
    labels = yaml.safe_load(LABELS.read_bytes())
    bottles = [thing.id for thing in memory.objects(label="bottle", video=video)]
    opening = [box for box in memory.boxes(video, 1) if box.object_id in bottles]
    names = {
        min(opening, key=lambda box: abs(box.left + box.right - 2 * x)).object_id: name
        for name, x in labels["places"].items()
    }
    told = [(names.get(n), *each) for n in bottles for each in handlings(memory, n, video)]

    errors = []
    for event in labels["events"]:
        times = [when for *which, when in told if which == [event["bottle"], event["what"]]]
        error = min((when - event["time"] for when in times), key=abs, default=np.inf)
        errors.append(abs(error))
        print(f"{event['bottle']:6} {event['what']:8} at {event['time']:4} s: {error:+.2f} s")
    hits = sum(error <= TOLERANCE for error in errors)
    print(f"{len(bottles)} bottles; {hits} of {len(errors)} events within {TOLERANCE} s", end="")
    print(f", the worst by {max(errors):.2f} s; {len(told) - hits} told that did not happen")

    _, rows = memory.sql(
        "SELECT other_object_id, first_time, last_time FROM relations "
        "WHERE video = ? AND relation IN ('touches', 'holds')",
        [video],
    )
    handless = mistaken = 0
    for touched, first, last in (touches := list(rows)):
        in_hand = [
            event["bottle"]
            for event in labels["events"]
            if event["hand"][0] - LABEL_STEP <= first and last <= event["hand"][1] + LABEL_STEP
        ]
        handless += not in_hand
        mistaken += bool(in_hand) and names.get(touched) not in in_hand
    print(f"{len(touches)} rows of touching or holding: {handless} with no hand in view", end="")
    print(f", {mistaken} of something other than the bottle in hand")


def score_coffee(memory: Memory, video: int) -> None:
    for cup in memory.objects(label="cup", video=video):
        seconds = sum(touch.seconds for touch in entries(memory, cup.id, video, "touches"))
        print(f"cup {cup.id}: touched for {seconds:.1f} s of the {cup.time_in_view:.1f} s in view")


def measure_cost(db: Path, fps: int = 30) -> None:
    """Ten things in two zones: a table, eight cups that move and rest by turns, and a hand."""
    spent = 0.0

    def timed(method: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            nonlocal spent
            before, start = spent, time.thread_time()  # `apply` may call `write`
            method(*arguments)
            spent = before + time.thread_time() - start

        return call

    zones = "zones={a: [[0, 0], [320, 0], [320, 480], [0, 480]], b: [[0, 0], [640, 0], [0, 480]]}"
    pipeline = Pipeline(load_config("default", [zones]), db)
    image = np.random.default_rng(0).integers(0, 255, (480, 640, 3), np.uint8)
    labels, vectors = ("dining table", "cup", "hand"), np.eye(10, 64, dtype=np.float32)
    with (
        patch.object(Relations, "apply", timed(Relations.apply)),
        patch.object(Relations, "write", timed(Relations.write)),
        pipeline.feed() as feed,
    ):
        for now in np.arange(COST_SECONDS * fps) / fps:
            ys = 250 + 80 * np.clip(3 * np.sin(now / 3 + np.arange(8)), -1, 1)
            cups = [[40 + 70 * n, y, 90 + 70 * n, y + 60] for n, y in enumerate(ys)]
            hand = [40, ys[0] - 50, 100, ys[0] + 10]
            boxes, classes = [[0, 280, 640, 480], *cups, hand], [0, *[1] * 8, 2]
            found = Detections.of(boxes, 1, classes, labels, vectors=vectors, space="one-hot")
            feed.step(image, now, found)
    events = len(list(Memory(db).events(type=["state", "relation"])))
    print(
        f"{1000 * spent / (COST_SECONDS * fps):.3f} ms a frame at {fps} frames/s; {events} events"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["history", "cost"])
    parser.add_argument("folder", type=Path, nargs="?", default=Path("../shared/data/tabletop"))
    parser.add_argument("--db", type=Path, help="the memory to use, in place of a temporary one")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        db = arguments.db or Path(scratch, "tabletop.db")
        if arguments.measure == "cost":
            measure_cost(db)
            return
        pipeline = Pipeline("tabletop", db)
        for name, score in ("bottles.mp4", score_bottles), ("coffee.mp4", score_coffee):
            video = pipeline.run(arguments.folder / name).video
            score(Memory(db), video.id)


if __name__ == "__main__":
    main()
