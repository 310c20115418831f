"""Choosing a detector's architecture from its weights."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

from resight.common.errors import ResightError
from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.blazepalm import detector as blazepalm
from resight.models.deformable import detector as deformable
from resight.models.detr import detector as detr
from resight.models.interface import Detector

# transformers 4 can save Deformable DETR's refining variants only in its older format.
TENSOR_FILES = (weights.TENSORS, "pytorch_model.bin")


def load_detector(config: DetectorConfig, runtime: RuntimeConfig) -> Detector:
    """Load the detector whose weights `config` names, downloading them if need be."""
    if palms := blazepalm.find_weights(config.weights):
        return blazepalm.PalmDetector(palms, config, runtime)
    file, built_in = find_detector(config.weights)
    model_type = weights.read_config(file.parent).get("model_type")
    if built_in and model_type == "detr":
        return detr.load(file.parent, config, runtime)
    if built_in:
        return deformable.load(file, config, runtime)
    if not find_spec("transformers"):
        raise ResightError(
            f"{file.parent} holds a model of type {model_type} that only transformers can load: "
            "pip install 'resight[transformers]'"
        )
    from resight.models.adapter import AdaptedDetector

    return AdaptedDetector(file, config, runtime)


def find_detector(name: str) -> tuple[Path, bool]:
    """The file of tensors, and whether they are of the DETR or Deformable DETR built here."""
    path = _find(name)
    if not path.is_dir():
        raise ResightError(
            f"{path} is one file: set detector.weights to the folder that holds "
            f"{weights.CONFIG} and {weights.TENSORS}"
        )
    file = next(path / each for each in TENSOR_FILES if (path / each).is_file())
    settings = weights.read_config(path)
    kinds = ("deformable_detr", "detr") if file.name == weights.TENSORS else ("deformable_detr",)
    return file, settings.get("model_type") in kinds and _follows_the_paper(settings)


def _find(name: str) -> Path:
    """Accept either file of tensors, and prefer one that is here to a download."""
    errors = []
    fetch: Callable[..., Path | None] = partial(weights.find, optional=[weights.PREPROCESSOR])
    for look, tensors in product((weights.locate, fetch), TENSOR_FILES):
        try:
            if path := look(name, (weights.CONFIG, tensors)):
                return path
        except weights.MissingWeights as error:
            errors.append(error)
    raise errors[0]


def _follows_the_paper(config: Mapping[str, Any]) -> bool:
    """Whether a config.json keeps to the ResNet, sine positions and ReLU that are built here."""
    return (
        "resnet" in str(config.get("backbone_config") or config.get("backbone") or "resnet")
        and config.get("position_embedding_type", "sine") == "sine"
        and config.get("activation_function", "relu") == "relu"
    )
