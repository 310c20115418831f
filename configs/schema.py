"""What a YAML job may say. `docs/configuration.md` explains each key."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic.functional_validators import ModelWrapValidatorHandler

from resight.common.durations import read_duration
from resight.common.errors import ResightError
from resight.common.secrets import is_address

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


def _seconds(value: Any) -> float:
    if (seconds := read_duration(str(value))) is None:
        raise ValueError("give a length of time with its unit, such as 90s, 10m, 12h or 30d")
    return seconds


def _no_streams(value: Any) -> Any:
    if is_address(str(value)):
        raise ResightError("`videos` takes files; list streams under `cameras`, each by its name")
    return value


Seconds = Annotated[float, BeforeValidator(_seconds)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SourceConfig(Section):
    decoder: Literal["pyav", "decord"] = "pyav"
    fps: float | None = Field(None, gt=0, le=10_000)  # of a folder of frames
    start: datetime | None = None  # clock time of the first frame, in place of the file's own
    timezone: ZoneInfo | None = None  # of a `start` that names none
    live: bool | None = None  # whether a pipe may drop frames; None: if it comes in real time


class CameraConfig(Section):
    url: SecretStr | None = None  # a stream, a webcam or a pipe
    zones: dict[str, Polygon] = {}  # in place of the job's


def _camera(value: Any) -> CameraConfig:
    """A bare address will do. The usual messages would quote it, password and all."""
    try:
        return CameraConfig.model_validate({"url": value} if isinstance(value, str) else value)
    except ValidationError:
        raise ResightError(
            "each of `cameras` must be an address, or have the keys url and zones, "
            "where a zone is three or more [x, y]"
        ) from None


class RetentionConfig(Section):
    age: Seconds | None = Field(None, ge=60)
    size: ByteSize | None = Field(None, ge=10**6)


class RayConfig(Section):
    address: str | None = None  # of a cluster, `auto` to find one, or `local` to start one
    stretch: Seconds | None = Field(None, ge=10)  # of a video for each worker; None: all of it


class PresetScore(NamedTuple):
    """A `min_score` as a preset gives it. It says nothing of another detector's scores."""

    score: float
    weights: str  # those that it was chosen for


class DetectorConfig(Section):
    weights: str = "facebook/detr-resnet-50"  # the architecture is read from the weights
    size: int | None = Field(None, ge=64, le=2048)  # pixels on the shorter side; None: its own
    min_score: float | None = Field(None, gt=0, lt=1)  # to start a track; None: the detector's own
    schedule: Literal["adaptive", "every_frame"] = "adaptive"
    interval: float = Field(0, ge=0, le=1)  # seconds that `adaptive` waits at least
    _score_is_preset: bool = False

    @model_validator(mode="wrap")
    @classmethod
    def _resolve_preset_score(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Keep a preset's score only while the weights are still the preset's."""
        preset = data.get("min_score") if isinstance(data, dict) else None
        if not isinstance(preset, PresetScore):
            return validate(data)
        score = preset.score if data["weights"] == preset.weights else None
        config = validate(data | {"min_score": score})
        config._score_is_preset = score is not None
        return config

    @property
    def user_min_score(self) -> float | None:
        """`min_score`, unless it is only a preset's."""
        return None if self._score_is_preset else self.min_score


class RuntimeConfig(Section):
    device: Device = "auto"
    precision: Precision = "auto"


class Config(Section):
    videos: Annotated[tuple[Path, ...], _one_or_many, BeforeValidator(_no_streams)] = ()
    cameras: dict[str, Annotated[CameraConfig, BeforeValidator(_camera)]] = {}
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
    retention: RetentionConfig = RetentionConfig()
    ray: RayConfig = RayConfig()

    def zones_of(self, camera: str | None) -> dict[str, Polygon]:
        return (camera in self.cameras and self.cameras[camera].zones) or self.zones

    def embedder_for(self, label: str) -> EmbedderName:
        return self.embedder.get(label.casefold(), self.embedder.get(OTHER_CLASSES, "auto"))
