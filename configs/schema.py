"""What a YAML job may say. `docs/configuration.md` explains each key."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "float32"]
EmbedderName = Literal["auto", "dinov2", "osnet", "stripes", "query"]
Label = Annotated[str, AfterValidator(str.casefold)]
Polygon = Annotated[tuple[tuple[float, float], ...], Field(min_length=3)]

OTHER_CLASSES = "default"

_one_or_many = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_one_for_all = BeforeValidator(
    lambda value: value if isinstance(value, dict) else {OTHER_CLASSES: value}
)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SourceConfig(Section):
    decoder: Literal["pyav", "decord"] = "pyav"
    fps: float | None = Field(None, gt=0, le=10_000)  # of a folder of frames
    start: datetime | None = None  # clock time of the first frame, in place of the file's own
    timezone: ZoneInfo | None = None  # of a `start` that names none


class DetectorConfig(Section):
    weights: str = "facebook/detr-resnet-50"  # the architecture is read from the weights
    size: int = Field(480, ge=64, le=2048)  # pixels on the input's shorter side
    min_score: float | None = Field(None, gt=0, lt=1)  # to start a track; None: the detector's own
    schedule: Literal["adaptive", "every_frame"] = "every_frame"


class RuntimeConfig(Section):
    device: Device = "auto"
    precision: Precision = "auto"


class Config(Section):
    videos: Annotated[tuple[Path, ...], _one_or_many] = ()
    db: Path = Path("resight.db")
    camera: str | None = None
    classes: Annotated[tuple[Label, ...], _one_or_many] = ()  # empty: all that the detectors know
    source: SourceConfig = SourceConfig()
    detector: Annotated[tuple[DetectorConfig, ...], _one_or_many, Field(min_length=1)] = (
        DetectorConfig(),
    )
    embedder: Annotated[dict[Label, EmbedderName], _one_for_all] = {}
    runtime: RuntimeConfig = RuntimeConfig()
    zones: dict[str, Polygon] = {}  # corners in pixels

    def embedder_for(self, label: str) -> EmbedderName:
        return self.embedder.get(label.casefold(), self.embedder.get(OTHER_CLASSES, "auto"))
