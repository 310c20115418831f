"""Where the decoder's queries come from, and the head that reads a box from one."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from resight.models.deformable.config import DeformableConfig
from resight.models.deformable.pyramid import Pyramid
from resight.models.detr.network import Predictions
from resight.models.detr.positions import sine_encoding
from resight.models.detr.transformer import Perceptron

INITIAL_SCORE = 0.01  # of every class, when training starts
FINEST_PROPOSAL = 0.05  # side of the first level's boxes, as a share of the image; then it doubles
PROPOSAL_MARGIN = 0.01  # a cell this near the image's edge proposes nothing
EPSILON = 1e-5


class Start(NamedTuple):
    """What the first decoder layer is given."""

    positions: Tensor  # (B, Q, width)
    queries: Tensor  # (B, Q, width)
    references: Tensor  # points (B, Q, 2) or boxes (B, Q, 4)
    proposals: Predictions | None  # every cell's, for training the first stage


class Head(nn.Module):
    """Scores each class on its own, and gives the box as a correction to the reference."""

    def __init__(self, config: DeformableConfig) -> None:
        super().__init__()
        self.classes = nn.Linear(config.width, config.classes)
        self.box = Perceptron(config.width, config.width, config.width, 4)
        nn.init.constant_(self.classes.bias, math.log(INITIAL_SCORE / (1 - INITIAL_SCORE)))
        for tensor in self.box.layers[-1].parameters():
            nn.init.zeros_(tensor)

    def forward(self, queries: Tensor, references: Tensor) -> Predictions:
        odds = references.clamp(min=EPSILON) / (1 - references).clamp(min=EPSILON)
        prior = odds.log() if references.shape[-1] == 4 else F.pad(odds.log(), (0, 2))
        return Predictions(self.classes(queries), (self.box(queries) + prior).sigmoid(), queries)


class LearnedQueries(nn.Module):
    """The same queries for every image, each with a learned reference point."""

    def __init__(self, config: DeformableConfig) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(config.queries, 2 * config.width))
        self.reference = nn.Linear(config.width, 2)
        nn.init.xavier_uniform_(self.reference.weight)

    def forward(self, cells: Tensor, pyramid: Pyramid) -> Start:
        positions, queries = self.embeddings.expand(cells.shape[0], -1, -1).chunk(2, dim=2)
        return Start(positions, queries, self.reference(positions).sigmoid(), None)


class ProposedQueries(nn.Module):
    """The first of two stages: every cell proposes a box, and the best become the queries."""

    def __init__(self, config: DeformableConfig) -> None:
        super().__init__()
        self.count, self.width = config.queries, config.width
        self.cell_queries = config.cell_queries
        self.describe = _linear_norm(config.width)
        self.head = Head(config)
        self.embed = _linear_norm(2 * config.width)

    def forward(self, cells: Tensor, pyramid: Pyramid) -> Start:
        sides = FINEST_PROPOSAL * 2 ** pyramid.levels()[..., None].float()
        priors = torch.cat([pyramid.centres(), sides, sides], dim=2)
        inside = (priors > PROPOSAL_MARGIN) & (priors < 1 - PROPOSAL_MARGIN)
        usable = (inside.all(2) & pyramid.mask)[..., None]
        proposals = self.head(self.describe(cells * usable), priors)

        # The first class stands for "any object" in this stage.
        best = proposals.logits[..., :1].argsort(dim=1, descending=True)[:, : self.count]
        boxes = proposals.boxes.detach().masked_fill(~usable, 1).gather(1, best.expand(-1, -1, 4))
        embeddings = self.embed(sine_encoding(boxes, self.width // 2).flatten(2))
        positions, queries = embeddings.chunk(2, dim=2)
        if self.cell_queries:
            queries = proposals.queries.gather(1, best.expand(-1, -1, self.width))
        return Start(positions, queries, boxes, proposals)


def _linear_norm(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width))
