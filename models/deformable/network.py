"""The Deformable DETR network."""

import torch
from torch import Tensor, nn

from resight.models.deformable.config import DeformableConfig
from resight.models.deformable.identity import IdentityHead
from resight.models.deformable.pyramid import Pyramid
from resight.models.deformable.queries import Head, LearnedQueries, ProposedQueries
from resight.models.deformable.transformer import DeformableDecoderLayer, DeformableEncoderLayer
from resight.models.detr.images import mask_for, normalise
from resight.models.detr.network import Predictions
from resight.models.detr.positions import sine_positions
from resight.models.resnet import ResNet

NORM_GROUPS = 32


class Neck(nn.ModuleList):
    """Brings the backbone's maps to one width, and adds coarser levels by halving the last."""

    def __init__(self, channels: tuple[int, ...], width: int, levels: int) -> None:
        to_halve = [channels[-1], *[width] * levels][: levels - len(channels)]
        convolutions = [nn.Conv2d(inputs, width, 1) for inputs in channels]
        convolutions += [nn.Conv2d(inputs, width, 3, stride=2, padding=1) for inputs in to_halve]
        super().__init__(nn.Sequential(c, nn.GroupNorm(NORM_GROUPS, width)) for c in convolutions)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        levels = [project(features) for project, features in zip(self, maps, strict=False)]
        coarsest = maps[-1]
        for halve in list(self)[len(maps) :]:
            coarsest = halve(coarsest)
            levels.append(coarsest)
        return levels


class DeformableDetr(nn.Module):
    def __init__(self, backbone: ResNet, config: DeformableConfig) -> None:
        super().__init__()
        width, levels = config.width, config.levels
        self.config = config
        self.backbone = backbone
        self.neck = Neck(backbone.channels, width, levels)
        self.level_embeddings = nn.Parameter(torch.randn(levels, width))
        self.encoder = nn.ModuleList(
            DeformableEncoderLayer(width, levels, config.encoder)
            for _ in range(config.encoder.layers)
        )
        self.start = ProposedQueries(config) if config.two_stage else LearnedQueries(config)
        self.decoder = nn.ModuleList(
            DeformableDecoderLayer(width, levels, config.decoder, config.overlap_bias)
            for _ in range(config.decoder.layers)
        )
        heads = config.decoder.layers if config.box_refinement else 1
        self.heads = nn.ModuleList(Head(config) for _ in range(heads))
        self.identity = IdentityHead(width) if config.identity_head else None

    def forward(self, images: Tensor, mask: Tensor | None = None) -> list[Predictions]:
        """Predict for normalised images (B, 3, H, W). A (B, H, W) `mask` is false on padding.

        The last predictions are the answer. For training, those of the first stage, if there is
        one, and of each earlier decoder layer come before. No logit stands for "no object".
        """
        return self.decode(self.backbone(images), mask)

    def decode(self, maps: list[Tensor], mask: Tensor | None = None) -> list[Predictions]:
        """As `forward`, from the backbone's maps."""
        cells, pyramid = self._encode(maps, mask)
        positions, queries, references, proposals = self.start(cells, pyramid)
        predictions = [] if proposals is None else [proposals]
        for depth, layer in enumerate(self.decoder):
            queries = layer(queries, positions, references, cells, pyramid)
            head = self.heads[depth if self.config.box_refinement else 0]
            predictions.append(head(queries, references))
            if self.config.box_refinement:
                references = predictions[-1].boxes.detach()
        return predictions

    def _encode(self, maps: list[Tensor], mask: Tensor | None) -> tuple[Tensor, Pyramid]:
        levels = self.neck(maps)
        pyramid = Pyramid([mask_for(features, mask) for features in levels])
        sines = [sine_positions(mask, self.config.width, offset=0.5) for mask in pyramid.masks]
        positions = torch.cat(sines, dim=1) + self.level_embeddings[pyramid.levels()]
        centres = pyramid.centres()

        cells = torch.cat([features.flatten(2).transpose(1, 2) for features in levels], dim=1)
        for layer in self.encoder:
            cells = layer(cells, positions, centres, pyramid)
        return cells, pyramid


class DeformableOnPixels(nn.Module):
    """The network as `QueryDetector` calls it: bytes in; class scores, boxes and queries out."""

    def __init__(self, network: DeformableDetr) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, boxes, queries = self.network(normalise(pixels))[-1]
        if self.network.identity:
            queries = self.network.identity(pixels, boxes, queries)
        return logits.sigmoid(), boxes, queries
