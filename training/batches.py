"""The batch of each step, which depends on nothing but the seed and the step's number.

A frozen backbone is most of the network's cost. So only a part of each batch is new, and the rest
is drawn from the recent samples, whose maps are kept.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from resight.configs.training import TrainingConfig
from resight.models.detr.images import normalise
from resight.models.query_detector import resize_shorter_side
from resight.training.augmentation import Shown, augment
from resight.training.examples import Example
from resight.training.labels import Labels, spread
from resight.training.matching import Target

USES = 4  # of a sample, on average
RECENT = 200  # samples kept, unless their maps would take more than
RECENT_BYTES = 10**9
SHAPES_SEEN = 20  # pictures from which the canvas takes the commonest shape
_ORDER, _SAMPLE, _STEP = range(3)  # streams of random numbers


class Sample(NamedTuple):
    example: Example
    shown: Shown
    maps: list[Tensor]  # (1, C, H, W) each


class Batch(NamedTuple):
    samples: list[Sample]
    maps: list[Tensor]
    targets: list[Target]


class Batches:
    def __init__(
        self, labels: Labels, backbone: nn.Module, size: int, config: TrainingConfig
    ) -> None:
        self._labels, self._backbone, self._size, self._config = labels, backbone, size, config
        self._device = next(backbone.parameters()).device
        pictures = (example.image() for example in spread(labels.training, SHAPES_SEEN))
        shapes = Counter(resize_shorter_side(image, size).shape[:2] for image in pictures)
        [((height, width), _)] = shapes.most_common(1)
        self._canvas = width, height
        self._recent = {0: (first := self._sample(0))}
        fitting = RECENT_BYTES // sum(level.nbytes for level in first.maps)
        self._kept = max(min(RECENT, fitting), config.batch)

    def at(self, step: int) -> Batch:
        """The batch of a step, from 0."""
        count = self._config.batch
        new = count if self._config.train_backbone else max(1, count // USES)
        first_new = count - new + step * new
        recent = range(max(0, first_new - self._kept), first_new) if new < count else range(0)
        again = self._random(_STEP, step).permutation(recent)[: count - new].tolist()

        self._recent = {n: sample for n, sample in self._recent.items() if n in recent}
        numbers = [*again, *range(first_new, first_new + new)]
        self._recent |= {n: self._sample(n) for n in numbers if n not in self._recent}
        samples = [self._recent[number] for number in numbers]
        maps = [torch.cat(level) for level in zip(*(s.maps for s in samples), strict=True)]
        return Batch(samples, maps, [self._target(sample) for sample in samples])

    def _sample(self, number: int) -> Sample:
        examples = self._labels.training
        epoch, place = divmod(number, len(examples))
        example = examples[self._random(_ORDER, epoch).permutation(len(examples))[place]]
        shown = augment(example, self._size, self._canvas, self._random(_SAMPLE, number))
        pixels = torch.from_numpy(shown.image[None]).to(self._device)
        return Sample(example, shown, self._backbone(normalise(pixels)))

    def _target(self, sample: Sample) -> Target:
        classes = [self._labels.classes.index(sample.example.labels[n]) for n in sample.shown.rows]
        boxes = box_convert(torch.from_numpy(sample.shown.boxes), "xyxy", "cxcywh")
        return Target(torch.tensor(classes).long().to(self._device), boxes.to(self._device))

    def _random(self, stream: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self._config.seed, stream, number])
