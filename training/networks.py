"""The network that a job starts from, and the folder that it ends as."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

import torch
from safetensors.torch import save
from torch import nn

from resight.common.boxes import area
from resight.configs import ResightError
from resight.models import weights
from resight.models.deformable.checkpoint import build_deformable, load_deformable
from resight.models.deformable.identity import IdentityHead
from resight.models.deformable.network import DeformableDetr, DeformableOnPixels
from resight.models.deformable.queries import Head
from resight.models.detectors import find_detector
from resight.models.detr.network import Detr, DetrOnPixels, load_detr
from resight.models.query_detector import QueryDetector
from resight.models.runtime import Blueprint
from resight.models.runtime.eager import EagerNetwork
from resight.models.trained import SECTION, Trained
from resight.training.examples import Example
from resight.training.files import write_whole
from resight.training.labels import spread

BACKBONE = "timm/resnet18.a1_in1k"
STUDENT_SIZES = range(128, 321, 32)  # pixels on the shorter side
THING_SIZE = 44  # pixels, as the root of a box's area; the student's maps suit no larger median
MEASURED = 100  # pictures that give that median
STUDENT_RATE = 2e-3  # peak learning rates
FINE_TUNING_RATE = 1e-4
SPARE_QUERIES = 20  # beyond two for each thing in the fullest picture
STUDENT = {  # as a config.json says it
    "model_type": "deformable_detr",
    "backbone": "resnet18",
    "backbone_stages": [2, 3],
    "num_feature_levels": 2,
    "d_model": 96,
    "encoder_layers": 1,
    "encoder_attention_heads": 4,
    "encoder_n_points": 2,
    "encoder_ffn_dim": 192,
    "decoder_layers": 2,
    "decoder_attention_heads": 4,
    "decoder_n_points": 4,
    "decoder_ffn_dim": 384,
    "with_box_refine": True,
    "two_stage": True,
    "cell_queries": True,
    "overlap_bias": True,
}


@dataclass(frozen=True)
class Learner:
    network: Detr | DeformableDetr
    settings: dict[str, Any]  # for its config.json
    classes: Sequence[str]
    size: int
    learning_rate: float  # that suits it

    @property
    def identity(self) -> IdentityHead | None:
        return self.network.identity if isinstance(self.network, DeformableDetr) else None

    def on_pixels(self) -> nn.Module:
        network = self.network
        return DetrOnPixels(network) if isinstance(network, Detr) else DeformableOnPixels(network)

    def detector(self) -> QueryDetector:
        """The network as it now stands, run in torch."""
        device = next(self.network.parameters()).device.type
        network = EagerNetwork(Blueprint("", "", self.on_pixels), device)
        return QueryDetector(network, self.classes, self.size, query_space="", min_score=1)

    def save(self, folder: Path, trained: Trained) -> None:
        """Write what `detector.weights` takes. The config comes last, as the mark of a whole."""
        tensors = {name: x.cpu().contiguous() for name, x in self.network.state_dict().items()}
        settings = {key: value for key, value in self.settings.items() if key != "label2id"}
        settings |= {"id2label": dict(enumerate(self.classes)), SECTION: trained.model_dump()}
        write_whole(folder / weights.TENSORS, save(tensors))
        write_whole(folder / weights.CONFIG, json.dumps(settings, indent=2).encode())


def new_student(classes: Sequence[str], examples: Sequence[Example], size: int | None) -> Learner:
    """A small Deformable DETR on a pretrained backbone, cut to fit these examples."""
    fullest = max(len(example.boxes) for example in examples)
    settings = STUDENT | {"two_stage_num_proposals": 2 * fullest + SPARE_QUERIES}
    network = build_deformable(settings, len(classes))
    file = weights.find(BACKBONE) / weights.TENSORS
    wanted = network.backbone.state_dict()  # it has neither the last stage nor the classifier
    tensors = {name: x for name, x in weights.read_tensors(file).items() if name in wanted}
    weights.load_strictly(network.backbone, tensors, file)
    return Learner(network, settings, classes, size or student_size(examples), STUDENT_RATE)


def student_size(examples: Sequence[Example]) -> int:
    """Large things are found better, and faster, in a small picture."""
    sides: list[float] = []  # as shares of the picture's shorter side
    for example in spread([each for each in examples if len(each.boxes)], MEASURED):
        image = example.image()
        sides += list(area(example.boxes_in(image)) ** 0.5 / min(image.shape[:2]))
    return min(STUDENT_SIZES, key=lambda size: abs(size * median(sides) - THING_SIZE))


def usual_size(name: str | None) -> int:
    """Of the input of the detector with these weights, or the most for a new student."""
    if name is None:
        return max(STUDENT_SIZES)
    return Trained.read(_find(name).parent).size


def pretrained(name: str, classes: Sequence[str], size: int) -> Learner:
    """A detector to fine-tune. It keeps what it knows of those classes that it has a name for."""
    file = _find(name)
    settings = weights.read_config(file.parent)
    known = [label.casefold() for label in weights.read_labels(file.parent)]
    rows = {new: known.index(label) for new, label in enumerate(classes) if label in known}
    network = load_detr(file.parent) if settings["model_type"] == "detr" else load_deformable(file)
    if isinstance(network, Detr):
        blank = nn.Linear(network.width, len(classes) + 1)
        network.class_head = _inherit(blank, network.class_head, rows | {-1: -1})
    else:
        network.config = config = replace(network.config, classes=len(classes))
        for path, head in list(network.named_modules()):
            if isinstance(head, Head):
                kept = {0: 0} if path == "start.head" else rows  # there, the first is "any object"
                head.classes = _inherit(Head(config).classes, head.classes, kept)
    return Learner(network, settings, classes, size, FINE_TUNING_RATE)


def with_identity_head(learner: Learner) -> Learner:
    """Give a Deformable DETR an identity head, unless it has one."""
    network = learner.network
    if isinstance(network, Detr) or network.identity:
        return learner
    network.config = replace(network.config, identity_head=True)
    network.identity = IdentityHead(network.config.width)
    return replace(learner, settings=learner.settings | {"identity_head": True})


def _find(name: str) -> Path:
    file, built_in = find_detector(name)
    if not built_in:
        raise ResightError(f"{name} cannot be trained here; give a DETR or a Deformable DETR")
    return file


@torch.no_grad()
def _inherit(new: nn.Linear, old: nn.Linear, rows: dict[int, int]) -> nn.Linear:
    for to, source in rows.items():
        new.weight[to], new.bias[to] = old.weight[source], old.bias[source]
    return new
