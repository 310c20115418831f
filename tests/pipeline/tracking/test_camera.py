import cv2
import numpy as np
import pytest
import skimage.data

from resight.pipeline.tracking import CameraMotion, CameraStep

SCENE = cv2.resize(skimage.data.coffee(), (960, 640))


def step(*images):
    motion = CameraMotion()
    return [motion.update(image) for image in images][-1]


def view(x=150, y=100):
    return SCENE[y : y + 400, x : x + 640]


def test_a_still_camera_gives_no_warp():
    noise = np.random.default_rng(0).normal(0, 4, view().shape)
    assert step(view(), (view() + noise).clip(0, 255).astype(np.uint8)) == CameraStep()


@pytest.mark.parametrize(("right", "down"), [(3, 0), (-20, 12), (140, 0)])
def test_a_pan_is_measured(right, down):
    warp = step(view(), view(150 + right, 100 + down)).warp
    assert warp @ (320, 200, 1) == pytest.approx((320 - right, 200 - down), abs=1.5)


def test_zoom_and_roll_are_measured():
    truth = cv2.getRotationMatrix2D((320, 200), 2, 1.04)
    warp = step(view(), cv2.warpAffine(view(), truth, (640, 400))).warp
    assert warp @ (100, 50, 1) == pytest.approx(truth @ (100, 50, 1), abs=1.5)


def test_a_stream_that_changes_size_is_a_zoom():
    warp = step(view(), cv2.resize(view(), (320, 200), interpolation=cv2.INTER_AREA)).warp
    assert warp @ (600, 300, 1) == pytest.approx((300, 150), abs=1)


@pytest.mark.parametrize("between", [[], [np.zeros_like(view())]], ids=["direct", "through black"])
def test_another_scene_is_a_cut(between):
    assert step(view(), *between, skimage.data.astronaut()) == CameraStep(cut=True)


@pytest.mark.parametrize("gain", [0, 0.3, 1.8])
def test_a_change_of_light_is_no_cut(gain):
    changed = cv2.convertScaleAbs(view(), alpha=gain)
    assert not step(view(), changed).cut
    assert not step(view(), changed, view()).cut


def behind(width, x):
    image = view().copy()
    image[:, x : x + width] = cv2.resize(skimage.data.astronaut(), (width, 400))
    return image


def test_a_thing_that_suddenly_fills_most_of_the_view_is_no_cut():
    assert not step(view(), behind(420, 0)).cut


def test_a_large_passing_thing_is_no_pan():
    assert step(behind(280, 0), behind(280, 15)).warp is None


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 3000, 3), (3000, 2, 3)])
def test_odd_shapes(shape):
    image = np.random.default_rng(0).integers(0, 255, shape, np.uint8)
    assert step(image, image) == CameraStep()


@pytest.mark.parametrize(("video", "moving"), [("people/TUD-Campus", 0), ("vehicles/tld-car", 1)])
def test_real_video_has_no_cuts(data, video, moving):
    capture, motion = cv2.VideoCapture(str(data / video / "video.mp4")), CameraMotion()
    steps = [motion.update(capture.read()[1]) for _ in range(70)]
    assert not any(one.cut for one in steps)
    assert np.mean([one.warp is not None for one in steps]) == pytest.approx(moving, abs=0.25)
