"""The matcher and the losses, against those of transformers."""

import pytest
import torch
from transformers.loss import loss_deformable_detr as deformable
from transformers.loss import loss_for_object_detection as detr

from resight.models import weights
from resight.models.deformable.checkpoint import load_deformable
from resight.models.detr.network import Predictions, load_detr
from resight.training.classification import Focal, Softmax
from resight.training.identity import contrast, similarity_loss
from resight.training.losses import detection_loss, proposal_loss, set_loss
from resight.training.matching import Target, match
from tests.support.checkpoints import LABELS, save_deformable, save_detr

CLASSES, QUERIES = len(LABELS), 12


def boxes(*shape):
    return torch.cat([0.2 + 0.6 * torch.rand(*shape, 2), 0.02 + 0.3 * torch.rand(*shape, 2)], -1)


def targets_of(counts):
    targets = [Target(torch.randint(CLASSES, (count,)), boxes(count)) for count in counts]
    return targets, [{"class_labels": each.classes, "boxes": each.boxes} for each in targets]


def references(kind):
    """Their matcher and criterion with the papers' weights, and the number of logits."""
    parts = ["labels", "boxes"]
    if kind is Softmax:
        matcher = detr.HungarianMatcher(1, 5, 2)
        return matcher, detr.ImageLoss(matcher, CLASSES, 0.1, parts), CLASSES + 1
    matcher = deformable.DeformableDetrHungarianMatcher(2, 5, 2)
    return matcher, deformable.DeformableDetrImageLoss(matcher, CLASSES, 0.25, parts), CLASSES


@pytest.mark.parametrize("counts", [(3, 7, 1), (0, 5), (0, 0), (QUERIES + 3, 2)])
@pytest.mark.parametrize("kind", [Softmax, Focal])
def test_matches_loss_and_gradients_are_those_of_transformers(kind, counts):
    torch.manual_seed(sum(counts))
    matcher, criterion, width = references(kind)
    targets, labels = targets_of(counts)
    leaves = 3 * torch.randn(len(counts), QUERIES, width), boxes(len(counts), QUERIES)
    logits, guesses = (leaf.requires_grad_() for leaf in leaves)
    outputs = {"logits": logits, "pred_boxes": guesses}

    expected = [
        (image, query, sum(counts[:image]) + truth)
        for image, (queries, truths) in enumerate(matcher(outputs, labels))
        for query, truth in zip(queries.tolist(), truths.tolist(), strict=True)
    ]
    matches = match(logits, guesses, targets, kind())
    assert list(zip(*(column.tolist() for column in matches), strict=True)) == expected

    parts = criterion(outputs, labels)
    theirs = kind.weight * parts["loss_ce"] + 5 * parts["loss_bbox"] + 2 * parts["loss_giou"]
    ours, _ = set_loss(Predictions(logits, guesses, None), targets, kind())
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, leaves) for loss in (ours, theirs)))


@pytest.mark.parametrize("kind", [Softmax, Focal])
@torch.no_grad()
def test_every_decoder_layer_has_its_loss_as_in_transformers(tmp_path, kind):
    if kind is Softmax:
        reference, network = save_detr(tmp_path), load_detr(tmp_path)
        # Unlike the paper, transformers passes the normalised queries on to the next layer.
        # Without gains and offsets, a second normalisation changes nothing.
        for name, part in [*reference.named_modules(), *network.named_modules()]:
            if "decoder" in name and isinstance(part, torch.nn.LayerNorm):
                part.reset_parameters()
    else:
        reference = save_deformable(tmp_path, auxiliary_loss=True, class_cost=2)
        network = load_deformable(tmp_path / weights.TENSORS)
    images, (targets, labels) = torch.randn(2, 3, 64, 96), targets_of((4, 2))

    parts = reference(images, labels=labels).loss_dict
    scales = {"loss_ce": kind.weight, "loss_bbox": 5, "loss_giou": 2}
    theirs = [scale * parts[k] for name, scale in scales.items() for k in parts if name in k]
    ours, _ = detection_loss(network, network.decode(network.backbone(images)), targets)
    assert len(theirs) == 3 * len(network.decoder)
    torch.testing.assert_close(ours, sum(theirs), atol=1e-3, rtol=1e-4)


def test_proposals_learn_any_object_and_the_runners_up_learn_its_box():
    torch.manual_seed(0)
    logits, guesses = torch.zeros(1, 50, CLASSES, requires_grad=True), boxes(1, 50).requires_grad_()
    target = Target(torch.tensor([2]), boxes(1))
    proposal_loss(Predictions(logits, guesses, None), [target]).backward()
    assert (logits.grad[0, :, 0] < 0).sum() == 1
    assert not logits.grad[..., 1:].any()
    assert 6 <= guesses.grad[0].any(dim=1).sum() <= 7


def test_the_identity_losses_are_least_for_the_right_embeddings():
    ids, right = torch.tensor([0, 1, 0, 1]), torch.eye(2).repeat(2, 1)
    assert contrast(right, ids) < 0.01 < 5 < contrast(right[[0, 2, 1, 3]], ids)

    crops = [*torch.eye(5)[[3, 4]].numpy(), *torch.eye(7)[[1, 1]].numpy()]  # of two embedders
    labels = ["person", "person", "cup", "cup"]
    assert similarity_loss(right[[0, 1, 0, 0]], crops, labels) == 0
    assert similarity_loss(right, crops, labels) == 0.25
