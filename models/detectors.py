"""Choosing a detector's architecture from its weights."""

from resight.configs.errors import ResightError
from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.detr import detector as detr
from resight.models.interface import Detector


def load_detector(config: DetectorConfig, runtime: RuntimeConfig) -> Detector:
    """Load the detector whose weights `config` names, downloading them if need be."""
    path = weights.find(config.weights)
    if not path.is_dir():
        raise ResightError(
            f"{path} is one file: set detector.weights to the folder that holds "
            f"{weights.CONFIG} and {weights.TENSORS}"
        )
    model_type = weights.read_config(path).get("model_type")
    if model_type == "detr":
        return detr.load(path, config, runtime)
    raise ResightError(f"{path} holds a model of type {model_type}: name a detector's weights")
