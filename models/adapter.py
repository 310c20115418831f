"""Any other query-based detector that transformers loads: RT-DETR, D-FINE, YOLOS, a fine-tune."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn
from transformers.models.auto.modeling_auto import MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES

from resight.common.errors import ResightError, first_sentence
from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.cache import content_hash, short_hash
from resight.models.deformable.detector import MIN_SCORE as SIGMOID_MIN_SCORE
from resight.models.detr.detector import MIN_SCORE as SOFTMAX_MIN_SCORE
from resight.models.interface import USUAL_SIZE
from resight.models.preprocessor import Preprocessor
from resight.models.query_detector import QueryDetector
from resight.models.runtime import Blueprint, load_network
from resight.models.weights import PREPROCESSOR

SOFTMAX_TYPES = ("detr", "table-transformer", "yolos")  # whose last class is "no object"

_LOCAL = {"local_files_only": True, "trust_remote_code": False}


class AdaptedDetector(QueryDetector):
    def __init__(self, file: Path, config: DetectorConfig, runtime: RuntimeConfig) -> None:
        """`file` holds the tensors, beside their config.json."""
        kind = _detector_type(file.parent)
        folder = weights.find(config.weights, (weights.CONFIG, file.name, PREPROCESSOR))
        with weights.reading(folder / PREPROCESSOR):
            processor = transformers.AutoImageProcessor.from_pretrained(folder, **_LOCAL)
            # From the processor and not the file, since each kind has defaults of its own.
            layout = Preprocessor.model_validate(processor, from_attributes=True).layout()

        side = config.size or USUAL_SIZE
        key = short_hash(
            *(content_hash(folder / f) for f in (weights.CONFIG, file.name, PREPROCESSOR))
        )
        build = partial(TransformersOnPixels, folder / file.name, processor)
        usual_score = SOFTMAX_MIN_SCORE if kind in SOFTMAX_TYPES else SIGMOID_MIN_SCORE
        super().__init__(
            load_network(Blueprint(kind, f"{key}-{transformers.__version__}", build), runtime),
            weights.read_labels(folder),
            side,
            query_space=f"{kind}-{key}" if layout else f"{kind}-{key}-{side}",
            min_score=config.default_min_score or usual_score,
            layout=layout,
        )


class TransformersOnPixels(nn.Module):
    """The network as `QueryDetector` calls it: bytes in; class scores, boxes and queries out."""

    def __init__(self, file: Path, processor: transformers.BaseImageProcessor) -> None:
        super().__init__()
        self.model = _load_strictly(file)
        self.softmax = self.model.config.model_type in SOFTMAX_TYPES
        self.scale = processor.rescale_factor if processor.do_rescale else 1
        moments = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        self.mean, self.deviation = (nn.Buffer(torch.tensor(moment).float()) for moment in moments)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        images = (pixels.float() * self.scale - self.mean) / self.deviation
        try:
            outputs = self.model(images.permute(0, 3, 1, 2))
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:  # RT-DETR, for one, takes only multiples of 32 pixels
            raise ResightError(
                f"{self.model.config.model_type} fails on {int(pixels.shape[2])} by "
                f"{int(pixels.shape[1])} pixels ({first_sentence(error)}): "
                f"give the height and width that it was trained at as `size` in {PREPROCESSOR}"
            ) from error
        logits = outputs.logits
        scores = logits.softmax(-1)[..., :-1] if self.softmax else logits.sigmoid()
        # YOLOS puts its queries after the image's patches.
        return scores, outputs.pred_boxes, outputs.last_hidden_state[:, -logits.shape[1] :]


def _detector_type(folder: Path) -> str:
    kind = str(weights.read_config(folder).get("model_type"))
    if kind not in MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES:
        raise ResightError(f"{folder} holds a model of type {kind}: name a detector's weights")
    return kind


def _load_strictly(file: Path) -> transformers.PreTrainedModel:
    """transformers only warns about a missing tensor, and fills it with random numbers."""
    with weights.reading(file), _quietly():
        model, faults = transformers.AutoModelForObjectDetection.from_pretrained(
            file.parent, dtype=torch.float32, output_loading_info=True, **_LOCAL
        )
    for fault in ("missing", "unexpected"):
        # Frozen batch norm drops the step counters, which inference never reads.
        if names := [key for key in faults[f"{fault}_keys"] if "num_batches_tracked" not in key]:
            raise weights.DamagedWeights(
                file, f"has {len(names)} {fault} tensor(s), such as {min(names)}"
            )
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    """Hold back transformers' table of faults, which would bury our one line about them."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
