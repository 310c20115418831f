"""A preset or a file, what it extends, and overrides, merged into one config."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from resight.common.errors import ResightError, suggest
from resight.configs.reading import MAX_BYTES, read_yaml
from resight.configs.schema import (
    OTHER_CLASSES,
    Config,
    EmbedderWeights,
    PresetScore,
    by_class,
    is_by_class,
)

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}
PATH_KEYS = ("videos", "db", "labels", "validation", "images", "output")
KEYS_BY_CLASS = ("embedder", "min_score")  # one value for all classes, or a mapping from classes

Layer = tuple[str, dict[str, Any]]  # where settings came from, and the settings


def load_config(source: str | Path = "default", overrides: Iterable[str] = ()) -> Config:
    """Read a preset or a YAML file, then apply overrides such as `detector.size=640`."""
    return load(Config, source, overrides, PRESETS)


def load[Schema: BaseModel](
    schema: type[Schema],
    source: str | Path | None,
    overrides: Iterable[str],
    presets: Mapping[str, Path],
) -> Schema:
    """As `load_config`, for any kind of job."""
    config, settings = schema(), dict[str, Any]()
    files = () if source is None else _layers(str(source), Path(), (), presets)
    for origin, layer in [*files, *map(_override, overrides)]:
        settings = _merge(settings, layer)
        config = _validate(schema, settings, origin)  # after each layer, to name the one at fault
    return config


def _layers(
    source: str, folder: Path, chain: tuple[Path, ...], presets: Mapping[str, Path]
) -> Iterator[Layer]:
    path = presets.get(source.casefold()) or folder / Path(source).expanduser()
    if not path.is_file():
        within = f"{chain[-1]}: extends: " if chain else ""
        if not presets:
            raise ResightError(f"{within}no file {source!r}; check the path")
        raise ResightError(f"{within}no preset or file {source!r}; {suggest(source, presets)}")
    if path.resolve() in (earlier.resolve() for earlier in chain):
        raise ResightError(f"{chain[-1]}: extends: {source!r} leads back to this file")
    with path.open("rb") as file:
        settings = read_yaml(file.read(MAX_BYTES + 1), str(path)) or {}
    if not isinstance(settings, dict):
        raise ResightError(f"{path}: expected lines of `key: value`")
    if parent := settings.pop("extends", None):
        yield from _layers(str(parent), path.parent, (*chain, path), presets)
    if path in presets.values():
        _mark_preset_scores(settings)
    yield str(path), _anchor_paths(settings, path.parent)


def _detectors(settings: dict[str, Any]) -> list[dict[str, Any]]:
    given = settings.get("detector")
    listed = given if isinstance(given, list) else [given]
    return [detector for detector in listed if isinstance(detector, dict)]


def _mark_preset_scores(preset: dict[str, Any]) -> None:
    """Tie each score to the weights beside it, which later layers may replace."""
    for detector in _detectors(preset):
        if "min_score" in detector:
            detector["min_score"] = PresetScore(float(detector["min_score"]), detector["weights"])


def _anchor_paths(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A job's paths are relative to its file, so that it runs from anywhere."""

    def anchor(value: Any) -> Any:
        if isinstance(value, list):
            return [anchor(item) for item in value]
        if isinstance(value, str) and value != "-":
            return str(folder / Path(value).expanduser())
        return value

    embedders = [
        each for each in by_class(settings.get("embedder")).values() if isinstance(each, dict)
    ]
    for model in [settings, *_detectors(settings), *embedders]:
        weights = model.get("weights")
        if isinstance(weights, str) and Path(anchor(weights)).exists():  # else a hub name
            model["weights"] = anchor(weights)
    return settings | {key: anchor(settings[key]) for key in PATH_KEYS if key in settings}


def _override(text: str) -> Layer:
    origin = f"--set {text}"
    key, equals, value = text.partition("=")
    if not equals:
        raise ResightError(f"{origin}: expected KEY=VALUE, such as detector.size=640")
    layer = read_yaml(value, origin)
    for part in reversed(key.strip().split(".")):
        layer = {part: layer}
    return origin, layer


def _merge(base: Any, layer: Any) -> Any:
    """Mappings merge key by key. Over a list of detectors, a mapping changes the first."""
    if isinstance(layer, dict):
        if isinstance(base, dict):
            return base | {
                key: _merge_key(key, base.get(key), value) for key, value in layer.items()
            }
        if isinstance(base, list) and base:
            return [_merge(base[0], layer), *base[1:]]
    return layer


def _merge_key(key: str, base: Any, layer: Any) -> Any:
    """A value for one class leaves the others theirs, and a value for all replaces everything."""
    if key not in KEYS_BY_CLASS or base is None:
        return _merge(base, layer)
    if is_by_class(layer):
        return _merge(by_class(base), layer)
    return layer if is_by_class(base) else _merge(base, layer)


def _validate[Schema: BaseModel](
    schema: type[Schema], settings: dict[str, Any], origin: str
) -> Schema:
    try:
        # A key with nothing after it, such as a section that is all commented out, is the default.
        return schema.model_validate({k: v for k, v in settings.items() if v is not None})
    except ValidationError as error:
        problem = error.errors()[0]
    keys = [part for part in problem["loc"] if isinstance(part, str)]
    name = ".".join(key for n, key in enumerate(keys) if key != OTHER_CLASSES or not n)
    if problem["type"] == "extra_forbidden":
        hint = suggest(keys[-1], _keys_under(schema, keys[:-1]))
        raise ResightError(f"{origin}: unknown key {name!r}; {hint}")
    if problem["type"] == "missing":
        raise ResightError(f"{origin}: {name} is missing")
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        reason = suggest(str(problem["input"]), choices)
    elif problem["type"] == "model_type":
        reason = f"it takes the keys {', '.join(_keys_under(schema, keys))}"
    elif problem["type"].startswith("datetime"):
        reason = "write it as 2026-03-02 14:30"
    else:
        reason = problem["msg"][0].lower() + problem["msg"][1:]
    raise ResightError(f"{origin}: {name} cannot be {problem['input']!r:.60}; {reason}")


def _keys_under(schema: type[BaseModel], path: list[str]) -> list[str]:
    if not path:
        return ["extends", *schema.model_fields]
    if path[0] == "embedder":
        return list(EmbedderWeights.model_fields)
    kind = schema.model_fields[path[0]].annotation
    section: type[BaseModel] = (get_args(kind) or (kind,))[0]
    return list(section.model_fields)
