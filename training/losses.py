"""The set loss of the DETR family."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from resight.models.deformable.network import DeformableDetr
from resight.models.detr.network import Detr, Predictions
from resight.training.classification import NO_OBJECT, Classification, Focal, Softmax
from resight.training.matching import GIOU_WEIGHT, L1_WEIGHT, Matches, Target, corners, match

RUNNERS_UP = 6  # proposals nearest to a true box, which all learn it


def detection_loss(
    network: Detr | DeformableDetr, stages: Sequence[Predictions], targets: Sequence[Target]
) -> tuple[Tensor, Matches]:
    """The sum over the proposals and every decoder layer, and the last layer's matches."""
    classification = Softmax() if isinstance(network, Detr) else Focal()
    layers = stages[-len(network.decoder) :]
    losses, matches = zip(
        *(set_loss(each, targets, classification) for each in layers), strict=True
    )
    first_stage = [proposal_loss(stages[0], targets)] if len(stages) > len(layers) else []
    return torch.stack([*losses, *first_stage]).sum(), matches[-1]


def set_loss(
    predictions: Predictions, targets: Sequence[Target], classification: Classification
) -> tuple[Tensor, Matches]:
    """A matched query learns its class and box. Every other learns that it has found nothing."""
    logits, boxes, _ = predictions
    images, queries, truths = matches = match(logits, boxes, targets, classification)
    true_classes, true_boxes = map(torch.cat, zip(*targets, strict=True))
    count = max(len(true_boxes), 1)

    classes = torch.full(logits.shape[:2], NO_OBJECT, device=logits.device)
    classes[images, queries] = true_classes[truths]
    by_class = classification.weight * classification.loss(logits, classes, count)
    return by_class + box_loss(boxes[images, queries], true_boxes[truths]) / count, matches


def box_loss(boxes: Tensor, true_boxes: Tensor) -> Tensor:
    """Summed over pairs of rows, both (M, 4)."""
    by_overlap = generalized_box_iou_loss(corners(boxes), corners(true_boxes), "sum", eps=1e-10)
    return L1_WEIGHT * (boxes - true_boxes).abs().sum() + GIOU_WEIGHT * by_overlap


def proposal_loss(proposals: Predictions, targets: Sequence[Target]) -> Tensor:
    """The set loss for "any object", and a box loss for the runners-up.

    One cell in hundreds is matched, which alone teaches boxes slowly.
    """
    anything = [Target(torch.zeros_like(target.classes), target.boxes) for target in targets]
    loss, _ = set_loss(proposals._replace(logits=proposals.logits[..., :1]), anything, Focal())
    count = sum(len(target.boxes) for target in targets)
    for boxes, target in zip(proposals.boxes, targets, strict=True):
        if not len(target.boxes):
            continue
        distances = torch.cdist(target.boxes, boxes.detach(), p=1)
        nearest = distances.argsort(dim=1)[:, :RUNNERS_UP]
        truths = distances.argmin(dim=0)[nearest]  # a cell between two things learns the nearer
        pairs = boxes[nearest.flatten()], target.boxes[truths.flatten()]
        loss = loss + box_loss(*pairs) / (RUNNERS_UP * count)
    return loss
