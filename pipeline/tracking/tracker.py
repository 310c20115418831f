"""The online tracker: predict, match, correct, start."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from resight.models.interface import Detections
from resight.pipeline.boxes import Array, coverage, iou

MAX_GAP = 1.5  # seconds
DOUBTFUL_GAP = 0.7  # seconds
MIN_OVERLAP = 0.2
DUPLICATE = 0.7


class Link(NamedTuple):
    track: int
    detection: int
    box: Array
    label: str
    confirmed: bool
    doubtful: bool


class Tracker:
    def __init__(self, min_score: float = 0.7) -> None:
        self.min_score = min_score
        self._started = 0
        self._ids = np.zeros(0, int)
        self._boxes = np.zeros((0, 4))
        self._speed = np.zeros((0, 4))
        self._seen = np.zeros(0)
        self._hits = np.zeros(0, int)
        self._votes: dict[int, Array] = {}

    @property
    def live(self) -> set[int]:
        return set(self._ids.tolist())

    def update(self, detections: Detections, time: float, warp: Array | None = None) -> list[Link]:
        boxes, scores = detections.boxes.astype(float), detections.scores
        order = np.lexsort((*boxes.T, -scores))
        order = order[~np.triu(iou(boxes[order], boxes[order]) > DUPLICATE, 1).any(0)]
        if warp is not None:
            self._boxes = (self._boxes.reshape(-1, 2) @ warp[:, :2].T + warp[:, 2]).reshape(-1, 4)
        gap = time - self._seen
        overlap = iou(self._boxes + self._speed * gap[:, None], boxes[order])
        sure = scores[order] >= self.min_score
        fit = np.maximum(overlap - np.where(sure, MIN_OVERLAP, 0.5), 0)
        links = []
        taken = np.zeros(len(order), bool)
        for row, column in zip(*linear_sum_assignment(fit, maximize=True), strict=True):
            if fit[row, column] > 0:
                taken[column] = True
                box = boxes[order[column]]
                shift = np.tile((box - self._boxes[row]).reshape(2, 2).mean(0), 2) / gap[row]
                self._speed[row] += (shift - self._speed[row]) * (1 - np.exp(-gap[row] / 0.4))
                self._boxes[row], self._seen[row] = box, time
                self._hits[row] += 1
                close = (fit[:, column] > fit[row, column] - 0.05).sum() > 1
                doubtful = bool(close or gap[row] > DOUBTFUL_GAP)
                links.append(self._link(row, detections, order[column], doubtful))
        inside = (coverage(boxes[order], boxes[order[taken]]) > 0.9).any(1)
        for index in order[sure & ~taken & ~(inside & (scores[order] < 0.9))]:
            self._started += 1
            self._ids = np.append(self._ids, self._started)
            self._boxes = np.vstack([self._boxes, boxes[index]])
            self._speed = np.vstack([self._speed, np.zeros(4)])
            self._seen, self._hits = np.append(self._seen, time), np.append(self._hits, 1)
            links.append(self._link(-1, detections, index, False))
        keep = time - self._seen <= np.where(self._hits > 1, MAX_GAP, 0)
        for track in self._ids[~keep]:
            del self._votes[track]
        self._ids, self._boxes, self._speed = self._ids[keep], self._boxes[keep], self._speed[keep]
        self._seen, self._hits = self._seen[keep], self._hits[keep]
        return links

    def _link(self, row: int, detections: Detections, index: int, doubtful: bool) -> Link:
        track = int(self._ids[row])
        votes = self._votes[track] = self._votes.get(track, 0) + detections.class_scores[index]
        label, confirmed = detections.labels[votes.argmax()], bool(self._hits[row] > 1)
        return Link(track, int(index), detections.boxes[index], label, confirmed, doubtful)
