"""A Kalman filter for many boxes at once, driven by elapsed seconds.

A box is held as its pose: centre x, centre y, width, height. Each of the four has a filter of its
own, so every step is plain arithmetic on (T, 4) arrays. Noise is measured in the box's own widths
(x, width) and heights (y, height), so neither resolution nor distance matters.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from resight.common.boxes import Array

Rows = NDArray[np.intp]

# Standard deviations, in box sizes, for each part of a pose.
JITTER = np.array([0.06, 0.01, 0.03, 0.02])  # of a perfectly sure detection
DRIFT = np.array([0.35, 0.07, 0.4, 0.06])  # of the pose, after a second
ACCELERATION = np.array([1.2, 0.2, 0, 0])  # of the speed, after a second; sizes have no speed
FIRST_SPEED = np.array([3.0, 1.5, 0, 0])  # a second, of a thing just found

JITTER_GROWTH = 7  # a detection with no confidence at all jitters this many times more
OUTLIER_NOISE = 3  # a detection's variance grows this much for each squared deviation of surprise
JUMP_SIZES = 0.5  # box sizes; a box that moves this far and keeps its size is no outlier
SAME_SIZE_SHARE = 0.2  # share by which width and height may change
MOMENTUM_SECONDS = 2.5  # in which an unobserved speed fades by a factor of e
CAMERA_SHAKE = 0.7  # box heights that the whole picture may shift in a second

# Unrest scales a track's noise: it rises while the track surprises the filter, and falls while it
# does not. Parked cars and dancers thus get different filters from one set of constants.
MIN_UNREST, MAX_UNREST = 0.1, 30.0
UNREST_SECONDS = 0.25  # in which it adapts
USUAL_SURPRISE = 0.7  # deviations
MAX_SURPRISE = 3.0  # deviations; more counts no more

_SIZE = np.array([2, 3, 2, 3])
_TO_POSE = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
_TO_BOX = np.linalg.inv(_TO_POSE)


def to_poses(boxes: Array) -> Array:
    return boxes @ _TO_POSE


def to_boxes(poses: Array) -> Array:
    return poses @ _TO_BOX


def same_size(error: Array, predicted: Array) -> NDArray[np.bool_]:
    within = np.abs(error) < SAME_SIZE_SHARE * predicted
    return within[:, 2] & within[:, 3]


@dataclass(eq=False)
class KalmanFilter:
    """The filters of T tracks. The other attributes are (T, 4) views of `state`."""

    state: Array = field(default_factory=lambda: np.empty((7, 0, 4)))

    def __post_init__(self) -> None:
        self._set_state(self.state)

    def __reduce__(self) -> tuple[type, tuple[Array]]:
        return KalmanFilter, (self.state,)  # a plain copy would part the views from `state`

    def _set_state(self, state: Array) -> None:
        self.state = state
        self.pose, self.speed, self.variance, self._covariance = state[:4]
        self._speed_variance, self._unrest, self._jitter = state[4:]

    def add(self, poses: Array, confidence: Array) -> None:
        """Start filters, about as restless as the others are."""
        squared_size = poses.take(_SIZE, 1) ** 2
        new = np.zeros((7, *poses.shape))
        new[0] = poses
        new[2] = JITTER**2 * squared_size * _jitter_factor(confidence)
        new[4] = FIRST_SPEED**2 * squared_size
        new[5] = np.exp(np.log(self._unrest).sum(0) / (len(self.pose) + 1))
        self._set_state(np.concatenate([self.state, new], axis=1))

    def keep(self, rows: Rows) -> None:
        self._set_state(self.state.take(rows, 1))

    def warp(self, warp: Array) -> None:
        """Follow the camera, given as a 2x3 affine map of pixels."""
        linear = warp[:, :2]
        zoom = np.hypot(*linear.T)
        self.pose[:, :2] = self.pose[:, :2] @ linear.T + warp[:, 2]
        self.pose[:, 2:] *= zoom
        self.speed[:, :2] = self.speed[:, :2] @ linear.T
        self.state[2:5] *= np.tile(zoom**2, 2)

    def predict(self, seconds: float) -> None:
        fade = math.exp(-seconds / MOMENTUM_SECONDS)
        travel = MOMENTUM_SECONDS * (1 - fade)
        squared_size = self.pose.take(_SIZE, 1) ** 2
        mild = squared_size * np.sqrt(self._unrest)  # unrest acts fully on the drift alone
        push = mild * (ACCELERATION**2 * seconds)
        carried = travel * self._speed_variance

        self.pose += travel * self.speed
        self.speed *= fade
        self.variance += travel * (2 * self._covariance + carried + push * (travel / 3))
        self.variance += squared_size * self._unrest * (DRIFT**2 * seconds)
        self._covariance[:] = fade * (self._covariance + carried) + push * (travel / 2)
        self._speed_variance[:] = fade**2 * self._speed_variance + push
        self._jitter[:] = mild * JITTER**2

    def compare(self, rows: Rows, poses: Array, confidence: Array) -> tuple[Array, Array]:
        """How far each pose lies from its track's prediction, and the variance to expect."""
        noise = self._jitter.take(rows, 0) * _jitter_factor(confidence)
        return poses - self.pose.take(rows, 0), self.variance.take(rows, 0) + noise

    def shift(self, rows: Rows, poses: Array, confidence: Array, seconds: float) -> float:
        """Move all tracks by the error that these share; return its size in deviations."""
        error, variance = self.compare(rows, poses, confidence)
        precision, pull = (1 / variance).sum(0)[:2], (error / variance).sum(0)[:2]
        prior = (CAMERA_SHAKE * poses[:, 3].sum() / len(poses)) ** 2 * seconds
        self.pose[:, :2] += pull * prior / (precision * prior + 1)
        return math.sqrt(pull @ (pull / precision))

    def correct(self, rows: Rows, poses: Array, confidence: Array, seconds: float) -> Array:
        """Take in a detection for each of these tracks, and return their new poses."""
        state = self.state.take(rows, 1)
        pose, speed, variance, covariance, speed_variance, unrest, jitter = state
        error, noise = poses - pose, jitter * _jitter_factor(confidence)
        if np.count_nonzero(far := np.abs(error) > JUMP_SIZES * pose.take(_SIZE, 1)):
            variance += (far & same_size(error, pose)[:, None]) * error**2
        expected = variance + noise
        squared_surprise = np.minimum(error**2 / expected, MAX_SURPRISE**2)
        total = expected + OUTLIER_NOISE * noise * squared_surprise
        gain, speed_gain = variance / total, covariance / total

        pose += gain * error
        speed += speed_gain * error
        speed_variance -= speed_gain * covariance
        state[2:4] *= 1 - gain
        excess = np.sqrt(squared_surprise) - USUAL_SURPRISE
        unrest *= np.exp(min(seconds / UNREST_SECONDS, 1) * excess)
        np.minimum(np.maximum(unrest, MIN_UNREST), MAX_UNREST, out=unrest)
        self.state[:, rows] = state
        return pose


def _jitter_factor(confidence: Array) -> Array:
    return ((1 + JITTER_GROWTH - JITTER_GROWTH * confidence) ** 2)[:, None]
