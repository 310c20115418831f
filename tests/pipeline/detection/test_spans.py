"""Looking between two frames only where their boxes disagree."""

from dataclasses import replace

import numpy as np
import pytest

from resight.pipeline import Detections
from resight.pipeline.detection.schedule import PlannedFrame, Schedule
from resight.pipeline.detection.spans import MAX_SPAN_PIXELS, agree, fill_in, spans

FPS = 25
PICTURE = np.zeros((48, 64, 3), np.uint8)


def changing(numbers, image=PICTURE):
    for n in numbers:
        time = (n - 1) / FPS
        yield PlannedFrame(n, time, image, Schedule(due=True, detected=time, changed=time))


def at(*lefts, scores=0.9, classes=0):
    boxes = [(left, 0, left + 100, 100) for left in lefts]
    return Detections.of(boxes, scores, classes, labels=["cup", "cat", "hand"])


def test_spans_end_at_the_same_frames_wherever_a_run_starts():
    whole, late = ([span[-1].number for span in spans(changing(range(n, 41)))] for n in (1, 12))
    assert whole == [1, 9, 16, 24, 31, 39, 40]
    assert late == [12, *whole[2:]]


def test_a_span_holds_few_large_frames_and_no_unchanged_ones():
    large = np.broadcast_to(np.uint8(0), (1080, 1920, 3))
    frames = [
        replace(frame, schedule=Schedule()) if frame.number % 3 == 0 else frame
        for frame in changing(range(1, 41), large)
    ]
    cut = list(spans(frames))
    assert [frame.number for span in cut for frame in span] == list(range(1, 41))
    assert max(sum(frame.image.size for frame in span) for span in cut) == 3 * MAX_SPAN_PIXELS


@pytest.mark.parametrize(
    ("earlier", "later", "agreed"),
    [
        (at(), at(), True),
        (at(0), at(25), True),
        (at(0), at(40), False),
        (at(0), at(), False),
        (at(0), at(0, 300), False),
        (at(0), at(0, scores=0.4), True),
        (at(0), at(0, scores=0.3), False),
        (at(0, scores=0.6), at(), True),
        (at(0, 50), at(-10, 60), True),
        (at(0, 50), at(-25, 75), False),
        (at(0, 50, classes=[0, 1]), at(-25, 75, classes=[0, 1]), True),
        (at(0, 2), at(25, 27), True),
        (at(0, classes=2), at(0, classes=2), False),
    ],
)
def test_when_two_looks_agree(earlier, later, agreed):
    assert agree(earlier, later, 0.7) == agree(later, earlier, 0.7) == agreed


@pytest.mark.parametrize(
    ("scene", "looked_at"),
    [
        (lambda n: at(2 * n), [1, 9]),
        (lambda n: at(6 * n), [1, 5, 9]),
        (lambda n: at(30 * n), [1, 2, 3, 4, 5, 6, 7, 8, 9]),
        (lambda n: at(0) if n >= 7 else at(), [1, 5, 6, 7, 9]),
    ],
    ids=["slow", "brisk", "fast", "arriving"],
)
def test_the_detector_looks_as_often_as_the_boxes_need(scene, looked_at):
    looks = fill_in(
        list(changing(range(2, 10))),
        {1: [scene(1)], 9: [scene(9)]},
        lambda frames: [(frame, [scene(frame.number)]) for frame in frames],
        lambda earlier, later: agree(*earlier, *later, 0.7),
    )
    assert sorted(looks) == looked_at
