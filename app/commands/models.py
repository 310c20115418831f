"""`resight models`: which weights there are, and fetching them ahead of a run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from resight.app.commands.options import Format, Settings
from resight.app.output.printer import Columns, Printer
from resight.common.errors import suggest
from resight.configs import Config, ResightError, load_config
from resight.configs.schema import OTHER_CLASSES
from resight.models.catalogue import MODELS

SAMPLE_SHAPE = (480, 640, 3)  # of the blank picture that makes a network compile


@dataclass(frozen=True)
class Listed:
    name: str
    purpose: str
    licence: str | None
    source: str | None
    path: str | None  # None: not on this machine


COLUMNS: Columns = {
    "name": lambda model: model.name,
    "here": lambda model: "yes" if model.path else "no",
    "purpose": lambda model: model.purpose,
    "licence": lambda model: model.licence,
    "source": lambda model: model.source,
}


def models(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Only these models.")
    ] = None,
    config: Annotated[
        str | None,
        Option("--config", "-c", metavar="PRESET|FILE.yaml", help="Only those that it uses."),
    ] = None,
    settings: Settings = None,
    fetch: Annotated[
        bool, Option("--fetch", help="Download those named, or download and compile a config's.")
    ] = False,
    format: Format = "table",
) -> None:
    """List the models, with their source and licence, or fetch them ahead of a run.

    With nothing named, --fetch prepares the default preset.
    """
    from resight.models import weights

    if names and (config or settings):
        raise ResightError("choose models by name or by config, not both")
    if names:
        names = [_full_name(name) for name in names]
        if fetch:
            for name in names:
                weights.find(name)
    elif config or settings or fetch:
        job = load_config(config or "default", settings or ())
        names = _used_by(job)
        if fetch:
            _prepare(job)
    Printer(format).records([_listed(name) for name in names or MODELS], COLUMNS, Listed)


def _full_name(typed: str) -> str:
    """A model may go without its owner or its suffix."""
    for name in MODELS:
        if typed.casefold() in (name.casefold(), Path(name).stem.casefold()):
            return name
    stems = (Path(name).stem for name in MODELS)
    raise ResightError(f"there is no model {typed!r}; {suggest(typed, stems)}")


def _labels(config: Config) -> tuple[str, ...]:
    """Enough classes to call on each embedder that the config may use."""
    return config.classes or ("person", OTHER_CLASSES, *config.embedder)


def _used_by(config: Config) -> list[str]:
    from resight.models.embedders import with_weights
    from resight.pipeline.tracklets.embedding import usual_embedder

    names = [detector.weights for detector in config.detector]
    for label in _labels(config):
        if (choice := config.embedder_for(label)) != "query":
            names.append(
                with_weights(usual_embedder(label) if choice == "auto" else choice).weights
            )
    return list(dict.fromkeys(names))


def _prepare(config: Config) -> None:
    """Put a picture through each network, which downloads and compiles it as a run would."""
    import numpy as np

    from resight.pipeline import Pipeline

    pipeline, sample = Pipeline(config), np.zeros(SAMPLE_SHAPE, np.uint8)
    pipeline.detectors.detect([sample])
    for embedder in filter(None, map(pipeline.embedders.for_label, _labels(config))):
        embedder.embed([sample])


def _listed(name: str) -> Listed:
    from resight.models.weights import MissingWeights, locate

    model = MODELS.get(name)
    try:
        path = locate(name)
    except MissingWeights:  # a folder that lacks a file
        path = None
    place = str(path) if path else None
    if model is None:
        return Listed(name, "the config's own weights", None, None, place)
    return Listed(name, model.purpose, model.licence, model.source, place)
