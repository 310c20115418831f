"""The identity head's loss: contrast between individuals, and similarity to the crop embedder.

One scene has too few individuals to learn from. So each batch is also shown in other colours, as
new individuals who move, turn and hide just as the real ones do.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from resight.models.deformable.identity import ROWS, IdentityHead
from resight.models.detr.network import Predictions
from resight.models.interface import Floats
from resight.pipeline.tracklets import Embedders
from resight.pipeline.tracklets.crops import clarity, cut_out
from resight.training.batches import Batch
from resight.training.examples import Example, Individual
from resight.training.matching import Matches

CLEAR = 0.5  # clarity from which a box shows its own individual
MOST_BOXES = 32  # of a batch
RECOLOURINGS = 3
MIXING = 0.4  # deviation of how much of each colour channel a recolouring adds to each
COLOUR_CAST = 0.6  # likewise of its offset, in the head's units
JITTER = 0.08  # deviation of a box's second sample from its first, as a share of its size
TEMPERATURE = 0.1  # of cosines in the contrast
SIMILARITY_WEIGHT = 60.0  # of the squared error in a cosine, against the crop embedder's


class IdentityLoss:
    def __init__(
        self, head: IdentityHead, taught: Collection[Individual], embedders: Embedders
    ) -> None:
        self._head, self._embedders = head, embedders
        self._numbers = {individual: number for number, individual in enumerate(taught)}
        self._vectors: Callable[[Example], dict[int, Floats]] = cache(self._embed)

    def __call__(self, batch: Batch, predictions: Predictions, matches: Matches) -> Tensor:
        """Score the matched queries that have a clear view of a taught individual."""
        truths = [(s.example, row) for s in batch.samples for row in s.shown.rows.tolist()]
        matched = [truths[truth] for truth in matches.truths.tolist()]
        usable = [n for n, (example, row) in enumerate(matched) if row in self._vectors(example)]
        if not (usable := [usable[n] for n in torch.randperm(len(usable))[:MOST_BOXES]]):
            return predictions.boxes.new_zeros(())
        individuals = [matched[n][0].individuals[matched[n][1]] for n in usable]
        vectors = [self._vectors(matched[n][0])[matched[n][1]] for n in usable]

        points, queries = self._look(batch, predictions, Matches(*(x[usable] for x in matches)))
        attention = self._head.attend(points, queries)
        colourings = [points, *(_recolour(points) for _ in range(RECOLOURINGS))]
        embeddings = [self._head.describe(each, attention) for each in colourings]

        ids = torch.tensor([self._numbers[each] for each in individuals if each] * 2)
        ids = torch.cat([ids + n * len(self._numbers) for n in range(len(colourings))])
        labels = [each.label for each in individuals if each]
        return contrast(torch.cat(embeddings), ids.to(points.device)) + (
            SIMILARITY_WEIGHT * similarity_loss(embeddings[0], vectors * 2, labels * 2)
        )

    def _look(
        self, batch: Batch, predictions: Predictions, matches: Matches
    ) -> tuple[Tensor, Tensor]:
        """Sample each true box twice, as loosely as detection might, and repeat its query."""
        boxes = torch.cat([target.boxes for target in batch.targets])[matches.truths]
        pixels = torch.from_numpy(np.stack([sample.shown.image for sample in batch.samples]))
        images, points = pixels.to(boxes.device).float(), []
        for image, box in zip(matches.images.repeat(2), boxes.repeat(2, 1), strict=True):
            loose = box + JITTER * box[2:].repeat(2) * torch.randn_like(box)
            points.append(self._head.sample(images[image, None], loose[None, None]))
        queries = predictions.queries[matches.images, matches.queries]
        return torch.cat(points), queries.detach().repeat(2, 1)

    def _embed(self, example: Example) -> dict[int, Floats]:
        """The crop embedder's vector for each row of the example that the head may learn from."""
        image = example.image()
        boxes, vectors = example.boxes_in(image), {}
        for row in np.flatnonzero(clarity(boxes, image) >= CLEAR).tolist():
            embedder = self._embedders.for_label(example.labels[row])
            if embedder and example.individuals[row] in self._numbers:
                [vectors[row]] = embedder.embed([cut_out(image, boxes[row])])
        return vectors


def contrast(embeddings: Tensor, ids: Tensor) -> Tensor:
    """Each of (N, D) should pick the others with its id out of all (Khosla et al., 2020)."""
    itself = torch.eye(len(ids), dtype=torch.bool, device=ids.device)
    logits = (embeddings @ embeddings.T / TEMPERATURE).masked_fill(itself, -1e4)
    same = (ids[:, None] == ids) & ~itself
    return F.cross_entropy(logits, same / same.sum(1, keepdim=True))


def similarity_loss(embeddings: Tensor, vectors: Sequence[Floats], labels: Sequence[str]) -> Tensor:
    """How far the cosines within each class are from those between the crop embedder's vectors."""
    errors = []
    for label in dict.fromkeys(labels):
        rows = [row for row, each in enumerate(labels) if each == label]
        ours = embeddings[rows]
        theirs = torch.from_numpy(np.stack([vectors[row] for row in rows])).to(ours.device)
        errors.append((ours @ ours.T - theirs @ theirs.T).flatten())
    return torch.cat(errors).square().mean()


def _recolour(points: Tensor) -> Tensor:
    """Dress all of (N, 3, ROWS, COLUMNS) anew in the same way: one above, and another below."""
    parts = []
    for half in points.split(ROWS // 2, dim=2):
        mixing = torch.eye(3) + MIXING * torch.randn(3, 3)
        parts.append(
            F.conv2d(half, mixing[..., None, None].to(half), COLOUR_CAST * torch.randn(3).to(half))
        )
    return torch.cat(parts, dim=2)
