"""Where two perceivers disagree at a stitcher."""

import numpy as np

from resight.pipeline.tracklets.stitching import TrackStitcher
from resight.pipeline.updates import (
    Step,
    TrackBox,
    TrackEnded,
    TrackExtended,
    TrackStarted,
    TrackView,
    ViewGained,
)

BOUNDARY = 10  # frame


def box(frame, left=0):
    return TrackBox(frame, frame / 10, np.float32([left, 0, left + 10, 10]), 1)


def lead_in(track, left, first=5):
    view = TrackView(first, first / 10, 1, b"", "space", np.ones(1, np.float32))
    rest = [TrackExtended(track, box(n, left), "cup") for n in range(first + 1, BOUNDARY + 1)]
    return [TrackStarted(track, box(first, left), "cup"), ViewGained(track, view), *rest]


def cross(before, earlier, later):
    stitcher = TrackStitcher.between(before, [Step(BOUNDARY, BOUNDARY / 10, earlier)])
    updates = stitcher.translate(Step(BOUNDARY + 1, 1.1, later)).updates
    parts = (getattr(u, "box", None) or getattr(u, "view", None) or u.last for u in updates)
    numbers = {stitcher.number(2): "own"}
    return [
        (type(update), numbers.get(update.track, update.track), part.frame)
        for update, part in zip(updates, parts, strict=True)
    ]


def test_a_joined_track_gets_each_box_once():
    assert cross({7: (box(1), box(9))}, lead_in(1, 1), [TrackExtended(1, box(11), "cup")]) == [
        (TrackExtended, 7, 10),
        (TrackExtended, 7, 11),
    ]


def test_what_only_one_side_has_ends_or_starts_at_the_boundary():
    assert cross({7: (box(1), box(10))}, lead_in(2, 50), []) == [
        (TrackEnded, 7, 10),
        (TrackStarted, "own", 10),
        (ViewGained, "own", 10),
    ]


def test_hindsight_does_not_reach_before_a_tracks_start():
    ending = [TrackEnded(1, box(6))]
    assert cross({7: (box(8), box(10))}, lead_in(1, 0), ending) == [(TrackEnded, 7, 8)]
