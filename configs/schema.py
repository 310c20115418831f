"""What a YAML job may say. `docs/configuration.md` explains each key."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    SecretStr,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic.functional_validators import ModelWrapValidatorHandler

from resight.common.durations import read_duration
from resight.common.errors import ResightError
from resight.common.secrets import is_address

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "float32"]
CropEmbedderName = Literal["dinov2", "osnet", "stripes"]
EmbedderName = Literal["auto", CropEmbedderName, "query"]
Label = Annotated[str, AfterValidator(str.casefold)]
Polygon = Annotated[tuple[tuple[float, float], ...], Field(min_length=3)]

OTHER_CLASSES = "default"

_one_or_many = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


def is_by_class(value: Any) -> bool:
    """Whether a setting is a mapping from classes. An embedder's `weights` key is no class."""
    if not isinstance(value, dict):
        return False
    weights = value.get("weights")
    return not isinstance(weights, str) or weights in get_args(EmbedderName)


def by_class(value: Any) -> dict[str, Any]:
    return value if is_by_class(value) else {OTHER_CLASSES: value}


def _either(mapping: Any, plain: Any) -> BeforeValidator:
    """Validate a value as one type or the other by its form. A union would report two errors."""
    as_mapping, as_plain = TypeAdapter(mapping).validate_python, TypeAdapter(plain).validate_python
    return BeforeValidator(
        lambda value: as_mapping(value) if isinstance(value, dict | Section) else as_plain(value)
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
Score = Annotated[float, Field(gt=0, lt=1)]
ClassScores = dict[Label, Annotated[float, Field(ge=0.1, lt=1)]]  # detectors drop weaker boxes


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
    # To start a track, for all classes or by class. None: the detector's own.
    min_score: Annotated[float | dict[str, float] | None, _either(ClassScores, Score | None)] = None
    schedule: Literal["adaptive", "every_frame"] = "adaptive"
    interval: float = Field(0, ge=0, le=1)  # seconds that `adaptive` waits at least
    _score_is_preset: bool = False

    @model_validator(mode="wrap")
    @classmethod
    def _resolve_preset_score(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Keep a preset's score only while the weights are still the preset's."""
        given = data.get("min_score") if isinstance(data, dict) else None
        preset = by_class(given).get(OTHER_CLASSES)
        if not isinstance(preset, PresetScore):
            return validate(data)
        score = preset.score if data["weights"] == preset.weights else None
        scores = {
            k: v for k, v in (by_class(given) | {OTHER_CLASSES: score}).items() if v is not None
        }
        config = validate(data | {"min_score": scores if isinstance(given, dict) else score})
        config._score_is_preset = score is not None
        return config

    @property
    def default_min_score(self) -> float | None:
        """For the classes that have none of their own."""
        return by_class(self.min_score).get(OTHER_CLASSES)

    @property
    def user_min_score(self) -> float | None:
        """`default_min_score`, unless it is only a preset's."""
        return None if self._score_is_preset else self.default_min_score

    @property
    def class_min_scores(self) -> dict[str, float]:
        return {k: score for k, score in by_class(self.min_score).items() if k != OTHER_CLASSES}


class EmbedderWeights(Section):
    """A built-in embedder with other weights than its usual ones."""

    weights: str  # OSNet's file, or DINOv2's folder or hub name
    name: CropEmbedderName

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(data.get("weights"), str):
            return data
        path = Path(data["weights"]).expanduser()
        name = "osnet" if path.is_file() or path.suffix in (".pt", ".pth") else "dinov2"
        # The memory keeps this, and a search by photo may be made from another folder.
        return {"name": name} | data | ({"weights": str(path.absolute())} if path.exists() else {})


EmbedderChoice = Annotated[EmbedderName | EmbedderWeights, _either(EmbedderWeights, EmbedderName)]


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
    embedder: Annotated[dict[Label, EmbedderChoice], BeforeValidator(by_class)] = {}
    runtime: RuntimeConfig = RuntimeConfig()
    zones: dict[str, Polygon] = {}  # corners in pixels
    retention: RetentionConfig = RetentionConfig()
    ray: RayConfig = RayConfig()

    @property
    def class_min_scores(self) -> dict[str, float]:
        """The scores of single classes. Each holds for whichever detector finds its class."""
        return {k: score for each in self.detector for k, score in each.class_min_scores.items()}

    def zones_of(self, camera: str | None) -> dict[str, Polygon]:
        return (camera in self.cameras and self.cameras[camera].zones) or self.zones

    def embedder_for(self, label: str) -> EmbedderChoice:
        return self.embedder.get(label.casefold(), self.embedder.get(OTHER_CLASSES, "auto"))
