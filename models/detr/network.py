"""The DETR network, and loading it from the files that transformers publishes."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from resight.common.errors import ResightError
from resight.models import resnet, weights
from resight.models.detr.images import mask_for, normalise
from resight.models.detr.positions import sine_positions
from resight.models.detr.transformer import DecoderLayer, EncoderLayer, Perceptron

# From the tensor names of transformers 4 and 5 to ours.
TENSOR_NAMES = {
    r"^model\.": "",
    r"^backbone\.(conv_encoder\.)?model": "backbone",
    **resnet.TENSOR_NAMES,
    r"^(encoder|decoder)\.layers": r"\1",
    r"self_attn": "self_attention",
    r"encoder_attn": "cross_attention",
    r"final_layer_norm": "feed_forward_norm",
    r"_layer_norm": "_norm",
    r"\.q_proj": ".query",
    r"\.k_proj": ".key",
    r"\.v_proj": ".value",
    r"\.o(ut)?_proj": ".output",
    r"(mlp\.)?fc1": "feed_forward.layers.0",
    r"(mlp\.)?fc2": "feed_forward.layers.1",
    r"^decoder\.layernorm": "decoder_norm",
    r"^input_projection": "projection",
    r"^query_position_embeddings\.weight": "query_positions",
    r"^class_labels_classifier": "class_head",
    r"^bbox_predictor": "box_head",
}


class Predictions(NamedTuple):
    logits: Tensor  # (B, Q, classes + 1); the last class is "no object"
    boxes: Tensor  # (B, Q, 4): centre x, centre y, width, height, as shares of the unpadded image
    queries: Tensor  # (B, Q, width)


class Detr(nn.Module):
    def __init__(
        self,
        backbone: resnet.ResNet,
        classes: int,
        queries: int,
        width: int,
        encoder: list[EncoderLayer],
        decoder: list[DecoderLayer],
        norm_between_layers: bool = False,  # each decoder layer passes on its normalised queries
    ) -> None:
        super().__init__()
        self.width = width
        self.norm_between_layers = norm_between_layers
        self.backbone = backbone
        self.projection = nn.Conv2d(backbone.channels[-1], width, kernel_size=1)
        self.encoder = nn.ModuleList(encoder)
        self.query_positions = nn.Parameter(torch.randn(queries, width))
        self.decoder = nn.ModuleList(decoder)
        self.decoder_norm = nn.LayerNorm(width)
        self.class_head = nn.Linear(width, classes + 1)
        self.box_head = Perceptron(width, width, width, 4)

    def forward(self, images: Tensor, mask: Tensor | None = None) -> Predictions:
        """Predict for normalised images (B, 3, H, W). A (B, H, W) `mask` is false on padding."""
        return self.decode(self.backbone(images), mask)[-1]

    def decode(self, maps: list[Tensor], mask: Tensor | None = None) -> list[Predictions]:
        """From the backbone's maps, each decoder layer's predictions. Training scores them all."""
        features = self.projection(maps[-1])
        unpadded = mask_for(features, mask)
        positions = sine_positions(unpadded, self.width)
        cell_mask = None if mask is None else unpadded.flatten(1)

        cells = features.flatten(2).transpose(1, 2)
        for layer in self.encoder:
            cells = layer(cells, positions, cell_mask)

        placed_cells = cells + positions
        queries = cells.new_zeros(cells.shape[0], *self.query_positions.shape)
        predictions = []
        for layer in self.decoder:
            queries = layer(queries, self.query_positions, cells, placed_cells, cell_mask)
            if self.norm_between_layers:
                queries = self.decoder_norm(queries)
            predictions.append(self._read(self.decoder_norm(queries)))
        return predictions

    def _read(self, queries: Tensor) -> Predictions:
        return Predictions(self.class_head(queries), self.box_head(queries).sigmoid(), queries)


class DetrOnPixels(nn.Module):
    """DETR as `QueryDetector` calls it: bytes in; class scores, boxes and queries out."""

    def __init__(self, detr: Detr) -> None:
        super().__init__()
        self.detr = detr

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, boxes, queries = self.detr(normalise(pixels))
        return logits.softmax(dim=-1)[..., :-1], boxes, queries


def load_detr(folder: Path, norm_between_layers: bool = False) -> Detr:
    config = weights.read_config(folder)
    if config.get("activation_function", "relu") != "relu":  # no tensor would betray this
        raise ResightError(f"{folder} sets an activation_function: use a DETR trained with relu")
    with weights.reading(folder / weights.CONFIG):
        width = config["d_model"]

        def layers(kind: type, stack: str) -> list:
            heads, hidden_width = config[f"{stack}_attention_heads"], config[f"{stack}_ffn_dim"]
            return [kind(width, heads, hidden_width) for _ in range(config[f"{stack}_layers"])]

        detr = Detr(
            resnet.ResNet.from_config(config),
            classes=len(weights.read_labels(folder)),
            queries=config["num_queries"],
            width=width,
            encoder=layers(EncoderLayer, "encoder"),
            decoder=layers(DecoderLayer, "decoder"),
            norm_between_layers=norm_between_layers,
        )
    file = folder / weights.TENSORS
    weights.load_strictly(detr, weights.renamed(weights.read_tensors(file), TENSOR_NAMES), file)
    return detr.eval()
