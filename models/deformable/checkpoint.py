"""Loading Deformable DETR from the files that transformers 4 and 5, or training, write."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from resight.models import weights
from resight.models.deformable.config import DeformableConfig
from resight.models.deformable.network import DeformableDetr
from resight.models.detr import network as detr
from resight.models.resnet import ResNet

# From their tensor names to ours, applied in turn.
TENSOR_NAMES = {
    r"^model\.query_position_embeddings\.weight": "start.embeddings",
    **detr.TENSOR_NAMES,
    r"^input_proj": "neck",
    r"^level_embed$": "level_embeddings",
    r"sampling_offsets": "offsets",
    r"attention_weights": "weights",
    r"(value|output)_proj": r"\1",
    r"^reference_points": "start.reference",
    r"^enc_output_norm": "start.describe.1",
    r"^enc_output": "start.describe.0",
    r"^pos_trans_norm": "start.embed.1",
    r"^pos_trans": "start.embed.0",
    r"^(?:decoder\.)?class_embed\.(\d+)": r"heads.\1.classes",
    r"^(?:decoder\.)?bbox_embed\.(\d+)": r"heads.\1.box",
}


def load_deformable(file: Path) -> DeformableDetr:
    """Load the tensors in `file`, as the config.json beside it describes them."""
    settings = weights.read_config(file.parent)
    with weights.reading(file.parent / weights.CONFIG):
        network = build_deformable(settings, len(weights.read_labels(file.parent)))
    weights.load_strictly(network, _read(file, network.config), file)
    return network.eval()


def build_deformable(settings: Mapping[str, Any], classes: int) -> DeformableDetr:
    """The untrained network that the contents of a config.json describe."""
    config = DeformableConfig.from_transformers(settings, classes)
    stages = settings.get("backbone_stages") or ((2, 3, 4) if config.levels > 1 else (4,))
    return DeformableDetr(ResNet.from_config(settings, stages), config)


def _read(file: Path, config: DeformableConfig) -> dict[str, Tensor]:
    """A head may be saved under several names, or once for all the layers that share it."""
    rules = dict(TENSOR_NAMES)
    if config.two_stage:
        rules[rf"^heads\.{config.decoder.layers}\."] = "start.head."
    if not config.box_refinement:
        rules[r"^heads\.\d+"] = "heads.0"

    tensors: dict[str, Tensor] = {}
    for saved_name, tensor in weights.read_tensors(file).items():
        [name] = weights.renamed({saved_name: tensor}, rules)
        if name in tensors and not torch.equal(tensors[name], tensor):
            raise weights.DamagedWeights(file, f"has an unused tensor, {saved_name}")
        tensors[name] = tensor

    # With refinement alone, transformers 5 shares one class head where version 4 has one a layer.
    classifiers = [name for name in tensors if ".classes." in name]
    if config.box_refinement and all(name.startswith("heads.0.") for name in classifiers):
        for depth in range(1, config.decoder.layers):
            tensors |= {name.replace(".0.", f".{depth}."): tensors[name] for name in classifiers}
    return tensors
