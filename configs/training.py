"""What a training job may say. `docs/training.md` explains each key."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from resight.configs.loading import load
from resight.configs.schema import Label, RuntimeConfig, Section, _one_or_many

Paths = Annotated[tuple[Path, ...], _one_or_many]


class TrainingConfig(Section):
    labels: Paths = (Path("resight.db"),)  # memories, COCO files or MOTChallenge sequences
    validation: Paths = ()  # likewise; empty: the last stretch of `labels` is held out
    images: Path | None = None  # the folder of a COCO file's pictures, if they are not near it
    classes: Annotated[tuple[Label, ...], _one_or_many] = ()  # empty: all that are labelled
    output: Path = Path("trained")
    weights: str | None = None  # the detector to fine-tune; None: a new student
    size: int | None = Field(None, ge=64, le=2048)  # pixels; None: what suits the network
    steps: int = Field(4000, ge=1)
    minutes: float | None = Field(None, gt=0)  # the steps end by then, on a faster schedule
    batch: int = Field(4, ge=1, le=256)  # pictures in a step
    learning_rate: float | None = Field(None, gt=0, le=1)  # at its peak; None: as for `size`
    train_backbone: bool = False
    seed: int = Field(0, ge=0, lt=2**32)
    runtime: RuntimeConfig = RuntimeConfig()


def load_training_config(
    source: str | Path | None = None, overrides: Iterable[str] = ()
) -> TrainingConfig:
    """Read a YAML file, if any, then apply overrides such as `minutes=20`."""
    return load(TrainingConfig, source, overrides, presets={})
