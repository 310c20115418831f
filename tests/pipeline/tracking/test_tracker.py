import copy

import numpy as np
import pytest

from resight.common.errors import ResightError
from resight.models.interface import Detections
from resight.pipeline.tracking import Tracker

LABELS = ("person", "car", "truck", "cup")


def thing(x, y=100, width=40, height=100, score=0.95, label="person"):
    return (x, y, x + width, y + height), score, label


def found(*things, queries=None):
    scores = np.zeros((len(things), len(LABELS)), np.float32)
    for row, (_, score, label) in enumerate(things):
        scores[row, LABELS.index(label)] = score
    boxes = np.array([box for box, _, _ in things], np.float32).reshape(-1, 4)
    return Detections(boxes, scores, LABELS, queries)


def play(scene, times, tracker=None):
    """Each frame's links, in the order of the scene's things."""
    tracker = tracker or Tracker()
    frames = [tracker.update(found(*scene(time)), time) for time in times]
    return [sorted(links, key=lambda link: link.detection) for links in frames]


def seconds(end, fps=25):
    return np.arange(0, end, 1 / fps)


def ids(frames):
    return {tuple(link.track for link in links) for links in frames if links}


@pytest.mark.parametrize(
    "times",
    [
        seconds(6, 30),
        seconds(6, 7),
        seconds(6, 25)[::5],
        np.cumsum(np.random.default_rng(0).uniform(0.01, 0.25, 45)),
    ],
    ids=["30 fps", "7 fps", "every fifth frame", "variable rate"],
)
def test_people_who_cross_keep_their_tracks(times):
    frames = play(lambda t: [thing(80 * t), thing(480 - 80 * t, y=125)], times)
    assert ids(frames) == {(1, 2)}


@pytest.mark.parametrize("velocity", [(400, 0), (0, 400), (-300, 300)])
def test_a_fast_car_is_followed_in_any_direction(velocity):
    def scene(t):
        return [thing(velocity[0] * t, velocity[1] * t, 80, 80, label="car")]

    assert ids(play(scene, seconds(3, 10))) == {(1,)}


def test_a_thing_that_has_long_stood_still_may_be_snatched():
    def scene(t):
        return [thing(600 * max(t - 10, 0), label="cup"), *(thing(x, 400) for x in (0, 99, 200))]

    assert len(ids(play(scene, seconds(11)))) == 1


def test_the_order_of_detections_changes_nothing():
    rng = np.random.default_rng(1)
    starts, speeds = rng.uniform(0, 200, (15, 2)), rng.normal(0, 40, (15, 2))
    plain, shuffled = Tracker(), Tracker()
    for time in seconds(4):
        places = starts + speeds * time + rng.normal(0, 2, (15, 2))
        frame = found(*(thing(*p, score=rng.choice([0.4, 0.9])) for p in places))
        order = rng.permutation(15)
        expected = [(*k[:2], k.box.tolist(), *k[3:]) for k in plain.update(frame, time)]
        links = shuffled.update(frame[order], time)
        assert [(k.track, order[k.detection], k.box.tolist(), *k[3:]) for k in links] == expected
    assert len(expected) > 5


def test_a_flickering_label_keeps_one_track_and_is_voted_on():
    labels = iter(["truck", "truck", *["car", "car", "truck"] * 20])
    frames = play(lambda t: [thing(50 * t, label=next(labels))], seconds(2))
    assert ids(frames) == {(1,)}
    assert (frames[0][0].label, frames[-1][0].label) == ("truck", "car")


def test_a_one_frame_box_is_never_confirmed():
    tracker = Tracker()
    (link,) = tracker.update(found(thing(0)), 0)
    assert not link.confirmed
    (other,) = tracker.update(found(thing(500)), 0.04)
    assert tracker.live == {other.track} != {link.track}
    assert tracker.update(found(), 1.1) == []
    assert tracker.live == set()


def test_weak_boxes_extend_a_track_but_start_none():
    def scene(t):  # the light dims
        return [thing(0, score=0.95 if t < 1 else 0.3), thing(300, score=0.6)]

    frames = play(scene, seconds(10))
    assert ids(frames) == {(1,)}
    assert all(frames)


def test_a_modest_detector_tracks_as_well_with_its_own_min_score():
    frames = play(lambda t: [thing(80 * t, score=0.3)], seconds(2), Tracker(min_score=0.2))
    assert ids(frames) == {(1,)}


@pytest.mark.parametrize(
    "extra",
    [
        thing(1, score=0.9),
        thing(1, score=0.9, label="car"),
        thing(0, height=45, score=0.8),
        thing(0, width=90, score=0.8),
    ],
    ids=["second box", "another class", "upper body", "round both"],
)
def test_duplicates_start_no_track(extra):
    assert ids(play(lambda t: [thing(0), thing(50), extra], seconds(1))) == {(1, 2)}


@pytest.mark.parametrize(
    "front",
    [thing(5, 120, 30, 40, score=0.8, label="cup"), thing(5, 140, 30, 60, score=0.93)],
    ids=["cup", "child"],
)
def test_a_thing_in_front_of_a_person_is_no_duplicate(front):
    assert ids(play(lambda t: [thing(0), front], seconds(1))) == {(1, 2)}


@pytest.mark.parametrize(("hidden", "doubts"), [(0.2, 0), (1.0, 1)])
def test_a_gap_is_bridged_and_a_long_one_doubted(hidden, doubts):
    frames = play(lambda t: [] if 2 < t < 2 + hidden else [thing(60 * t)], seconds(4))
    assert ids(frames) == {(1,)}
    assert sum(link.doubtful for links in frames for link in links) == doubts


def test_a_track_is_hidden_only_behind_another():
    def scene(t):
        return [thing(0, 0, 200, 300, label="truck"), *([thing(50), thing(400)] if t < 2 else [])]

    tracker = Tracker()
    frames = play(scene, seconds(2.1), tracker)
    ((track, box),) = tracker.hidden().items()
    assert track == frames[0][1].track
    assert box == pytest.approx(thing(50)[0])


def test_a_car_that_takes_a_spot_later_is_another_track():
    frames = play(lambda t: [] if 1 < t < 4 else [thing(0, label="car")], seconds(5))
    assert ids(frames) == {(1,), (2,)}


def test_a_hole_in_the_video_is_never_bridged_without_doubt():
    (link,) = play(lambda t: [thing(0)], [*seconds(2), 5])[-1]
    assert link.doubtful or link.track == 2


def test_one_box_between_two_tracks_is_doubtful():
    frames = play(lambda t: [thing(0), thing(16)] if t < 2 else [thing(8)], [*seconds(2), 2])
    assert not any(link.doubtful for link in frames[-2])
    assert frames[-1][0].doubtful


@pytest.mark.parametrize("looks_like", [0, 1])
def test_query_embeddings_settle_a_tie(looks_like):
    tracker, queries = Tracker(), np.eye(2, dtype=np.float32)
    for time in seconds(2):
        tracker.update(found(thing(0), thing(16), queries=queries), time)
    (link,) = tracker.update(found(thing(8), queries=queries[[looks_like]]), 2)
    assert link.track == looks_like + 1


def test_a_warp_carries_tracks_through_a_pan_and_zoom():
    tracker = Tracker()
    play(lambda t: [thing(0), thing(200)], seconds(1), tracker)
    after = found(thing(200, 200, 80, 200), thing(600, 200, 80, 200))
    links = tracker.update(after, 1, np.array([[2.0, 0, 200], [0, 2, 0]]))
    assert [(link.track, link.detection) for link in links] == [(1, 0), (2, 1)]


def test_without_a_warp_the_other_boxes_reveal_a_pan():
    def scene(t):
        pan = 150 * np.clip(t - 2, 0, 1)
        visible = [thing(x + pan) for x in (0, 200, 400, 600)]
        return visible if 2 < t < 3 else [*visible, thing(800 + pan)]

    assert ids(play(scene, seconds(4))) == {(1, 2, 3, 4), (1, 2, 3, 4, 5)}


def test_passing_strangers_get_new_ids_and_leave_nothing_behind():
    tracker = Tracker()
    frames = play(lambda t: [thing(200 * (t % 3))], np.arange(750) / 5, tracker)
    assert ids(frames) == {(n,) for n in range(1, 51)}
    assert len(tracker.live) <= 2


def test_a_copy_goes_on_as_the_original_does():
    tracker, times = Tracker(), seconds(2)
    play(lambda t: [thing(80 * t)], times[:20], tracker)
    twin = copy.deepcopy(tracker)
    ends = [play(lambda t: [thing(80 * t)], times[20:], one)[-1][0] for one in (tracker, twin)]
    assert ends[0].box.tolist() == ends[1].box.tolist()


def test_unusable_boxes_are_passed_over():
    frames = play(lambda t: [thing(0, width=0), thing(np.nan), thing(99, score=1)], seconds(1))
    assert {link.detection for links in frames for link in links} == {2}


def test_misuse_is_named():
    with pytest.raises(ResightError, match="between 0 and 1"):
        Tracker(min_score=70)
    tracker, frame = Tracker(), found(thing(0))
    tracker.update(frame, 1)
    with pytest.raises(ResightError, match="in order"):
        tracker.update(frame, 0.5)
    with pytest.raises(ResightError, match="labels"):
        tracker.update(Detections(frame.boxes, frame.class_scores, LABELS[::-1]), 2)
