"""Giving each true box the one query that explains it best (Carion et al., 2020)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torchvision.ops import box_convert, generalized_box_iou

from resight.training.classification import Classification

L1_WEIGHT = 5.0  # in the cost of a match and in the loss, as is the next
GIOU_WEIGHT = 2.0


class Target(NamedTuple):
    """What is in one image."""

    classes: Tensor  # (N,)
    boxes: Tensor  # (N, 4): centre and size, as shares of the image


class Matches(NamedTuple):
    """The M pairs of a batch."""

    images: Tensor  # (M,)
    queries: Tensor  # (M,)
    truths: Tensor  # (M,) rows of all the images' targets, laid end to end


@torch.no_grad()
def match(
    logits: Tensor, boxes: Tensor, targets: Sequence[Target], classification: Classification
) -> Matches:
    """Match logits (B, Q, classes) and boxes (B, Q, 4) with each image's target."""
    pairs, first = [], 0
    for image, target in enumerate(targets):
        by_class = classification.cost(logits[image])[:, target.classes]
        by_distance = torch.cdist(boxes[image], target.boxes, p=1)
        by_overlap = -generalized_box_iou(corners(boxes[image]), corners(target.boxes))
        cost = classification.weight * by_class + L1_WEIGHT * by_distance + GIOU_WEIGHT * by_overlap
        queries, truths = linear_sum_assignment(cost.nan_to_num().cpu())
        pairs += [(image, q, first + t) for q, t in zip(queries, truths, strict=True)]
        first += len(target.boxes)
    return Matches(*torch.tensor(pairs, dtype=torch.long, device=boxes.device).view(-1, 3).T)


def corners(boxes: Tensor) -> Tensor:
    return box_convert(boxes, "cxcywh", "xyxy")
