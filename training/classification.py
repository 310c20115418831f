"""The two ways in which queries are scored for their class."""

from typing import Protocol

from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import sigmoid_focal_loss

NO_OBJECT = -1  # in place of a class: the last of a softmax
NO_OBJECT_WEIGHT = 0.1  # beside 1 for a class, since most queries find nothing


class Classification(Protocol):
    weight: float  # in the cost of a match and in the loss

    def cost(self, logits: Tensor) -> Tensor:
        """(Q, classes): of taking each query for each class."""

    def loss(self, logits: Tensor, classes: Tensor, count: int) -> Tensor:
        """For logits (B, Q, C), their true classes (B, Q), and the `count` of true boxes."""


class Softmax:
    """DETR's: cross-entropy, with a last class for "no object"."""

    weight = 1.0

    def cost(self, logits: Tensor) -> Tensor:
        return -logits.softmax(-1)

    def loss(self, logits: Tensor, classes: Tensor, count: int) -> Tensor:
        weights = logits.new_ones(logits.shape[-1])
        weights[NO_OBJECT] = NO_OBJECT_WEIGHT
        return F.cross_entropy(logits.transpose(1, 2), classes % len(weights), weights)


class Focal:
    """Deformable DETR's: a sigmoid for each class, and a loss that passes over easy queries."""

    weight = 2.0

    def cost(self, logits: Tensor) -> Tensor:
        yes, no = (sigmoid_focal_loss(logits, logits.new_full(logits.shape, x)) for x in (1, 0))
        return yes - no

    def loss(self, logits: Tensor, classes: Tensor, count: int) -> Tensor:
        wanted = F.one_hot(classes - NO_OBJECT, logits.shape[-1] + 1)[..., 1:]
        return sigmoid_focal_loss(logits, wanted.float(), reduction="sum") / count
