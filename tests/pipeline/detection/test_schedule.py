"""Which frames are detected in, and what becomes of the others."""

from itertools import islice

import numpy as np
import pytest
from skimage import data as photos

from resight.configs import load_config
from resight.configs.schema import SourceConfig
from resight.memory import Memory
from resight.pipeline import Detections, Pipeline
from resight.pipeline.detection.detection_file import DetectionFile
from resight.pipeline.detection.detectors import Detectors
from resight.pipeline.detection.resuming import detected_after
from resight.pipeline.detection.schedule import MAX_STILL_INTERVAL, MIN_STILL_INTERVAL, Schedule
from resight.pipeline.rendering.encoding import write_video
from resight.pipeline.sources import open_source
from resight.pipeline.sources.frame import Frame, FrameTime
from tests.support.scenes import Prop, shoot

FPS = 25
CUP = photos.coffee()[10:390, 70:490]
ADAPTIVE = "detector={size: 224, schedule: adaptive, interval: 0.1}"


def staged(seconds, props):
    for n in range(round(seconds * FPS)):
        yield Frame(n + 1, n / FPS, shoot(props(n / FPS))[0])


def due_times(frames, interval=0):
    schedule = Schedule(interval)
    return np.array([f.time for f in frames if (schedule := schedule.after(f.time, f.image)).due])


def test_a_still_picture_is_detected_in_ever_more_rarely_despite_noise():
    rng, (still, _) = np.random.default_rng(0), shoot([])
    noisy = [(still + rng.normal(0, 8, still.shape)).astype(np.uint8) for _ in range(5)]
    intervals = np.diff(due_times(Frame(n + 1, n / FPS, noisy[n % 5]) for n in range(6 * FPS)))
    assert intervals[0] < 2 * MIN_STILL_INTERVAL
    assert intervals[-3:] == pytest.approx(MAX_STILL_INTERVAL, abs=1.01 / FPS)


@pytest.mark.parametrize(("interval", "frames"), [(0, 1), (0.1, 3), (0.19, 5)])
def test_movement_is_detected_in_at_the_shortest_interval(interval, frames):
    times = due_times(staged(2, lambda t: [Prop(CUP, 50 + 100 * t)]), interval)
    assert np.diff(times) == pytest.approx(frames / FPS)


def test_a_small_thing_that_appears_is_detected_at_once_and_soon_again():
    times = due_times(staged(5, lambda t: [Prop(CUP, 303, height=12)] * (t >= 3.5)))
    first, second = times[times >= 3.5][:2]
    assert first < 3.5 + 1 / FPS
    assert second - first < 2 * MIN_STILL_INTERVAL


def sliding_cup(tmp_path, stride, lost=(), in_view=range(21, 81)):
    """Run a video with a detector's boxes for every `stride`th frame, but for those `lost`."""

    def props(number):
        return [Prop(CUP, 50 + 2 * number)] * (number in in_view)

    frames = (Frame(n, (n - 1) / FPS, shoot(props(n))[0]) for n in range(1, 111))
    write_video(frames, tmp_path / "cup.mp4", FPS)
    numbers = [n for n in in_view if (n - 1) % stride == 0 and n not in lost]
    rows = (f"{n},-1,{51 + 2 * n},101,133,120,0.95\n" for n in numbers)
    (file := tmp_path / "det.txt").write_text("".join(rows))
    results = []
    Pipeline(db=tmp_path / "m.db").run(
        tmp_path / "cup.mp4", detections=file, on_frame=results.append
    )
    memory = Memory(tmp_path / "m.db")
    return memory, {n: boxes[0] for n in range(1, 111) if (boxes := memory.boxes(1, n))}, results


def test_skipped_frames_get_carried_boxes_for_half_a_stride_beyond_each_end(tmp_path):
    memory, boxes, results = sliding_cup(tmp_path, stride=5)
    assert len(list(memory.objects())) == 1
    assert list(boxes) == list(range(19, 79))
    assert [n for n, box in boxes.items() if not box.carried] == list(range(21, 77, 5))
    assert all(abs(box.left - 50 - 2 * n) < 5 for n, box in boxes.items())
    assert memory.check() == []

    for result in results[40:75]:
        [thing] = result.in_view
        assert thing.carried == (result.frame % 5 != 1)
        assert thing.box[0] == pytest.approx(50 + 2 * result.frame, abs=3)
    assert not any(result.in_view for result in results[80:])


def test_skipped_frames_are_no_misses(tmp_path):
    # One miss, with 1.3 s between the detections on either side of it.
    memory, boxes, _ = sliding_cup(tmp_path, stride=16, lost=[65], in_view=range(1, 111))
    assert len(list(memory.objects())) == 1
    assert set(boxes) >= set(range(1, 98))


@pytest.mark.parametrize(
    ("numbers", "looked_at"),
    [
        ([2, 4, 6, 10, 12], [2, 4, 6, 8, 10, 12]),
        ([1, 4, 7, 10, 11], range(1, 13)),
        ([1, 12], range(1, 13)),
        ([], range(1, 13)),
    ],
)
def test_a_file_skips_frames_only_if_it_plainly_has_a_stride(tmp_path, numbers, looked_at):
    (file := tmp_path / "det.txt").write_text("".join(f"{n},-1,0,0,9,9,0.9\n" for n in numbers))
    detected = DetectionFile(file, load_config("default")).over(staged(12 / FPS, lambda t: []))
    assert [frame.number for frame, [found] in detected if found is not None] == list(looked_at)


@pytest.fixture(scope="module")
def clip(data, tmp_path_factory):
    """Three seconds in which a hand comes for one of three bottles."""
    video = open_source(data / "tabletop/bottles.mp4", SourceConfig())
    frames = enumerate(islice(video.frames(90), 92))
    path = tmp_path_factory.mktemp("clip") / "bottles.mp4"
    write_video((Frame(n + 1, n / 30, frame.image) for n, frame in frames), path, 30)
    return open_source(path, SourceConfig())


def plain(detected):
    return [
        (frame.number, [None if found is None else found.boxes.tolist() for found in each])
        for frame, each in detected
    ]


def test_detecting_goes_on_identically_from_any_frame(clip):
    detectors = Detectors(load_config("default", [ADAPTIVE]))
    whole = list(detectors.over(clip.frames()))
    due = [frame.number for frame, [found] in whole if found is not None]
    assert (due[0], due[-1]) == (1, 92)
    assert len(due) < 30
    for done in (due[-4], due[-4] + 1, due[-2], 91, 92):
        bookmark = [frame for frame, _ in whole[:done] if frame.is_bookmark][-1]
        last = FrameTime(done, whole[done - 1][0].time)
        with detected_after(clip, detectors, last, bookmark) as rest:
            assert plain(rest) == plain(whole[done:])


def test_each_detector_keeps_its_own_schedule(clip, weights):
    both = "detector=[{size: 224, schedule: adaptive}, {size: 96, schedule: every_frame}]"
    detected = list(Detectors(load_config("default", [both])).over(islice(clip.frames(), 10)))
    assert all(isinstance(second, Detections) for _, (_, second) in detected)
    assert [first is None for _, (first, _) in detected[:4]] == [False, True, True, False]


def test_a_feed_gives_what_a_run_does_with_boxes_in_every_frame(clip, tmp_path):
    # At this interval a span has one due frame, so looking ahead gains the run nothing.
    config = load_config("default", [ADAPTIVE, "detector.interval=0.31", "classes=bottle"])
    Pipeline(config, tmp_path / "run.db").run(clip)
    with Pipeline(config, tmp_path / "feed.db").feed() as feed:
        results = [feed.step(frame.image, frame.time) for frame in clip.frames()]
    ran, fed = Memory(tmp_path / "run.db"), Memory(tmp_path / "feed.db")

    assert list(fed.export("mot")) == list(ran.export("mot"))
    assert all(len(ran.boxes(1, number)) == 3 for number in range(1, 80))
    assert all(thing.carried for thing in results[-1].in_view)
    assert {box.carried for box in fed.boxes(1, 92)} == {False}
    assert fed.check() == []
