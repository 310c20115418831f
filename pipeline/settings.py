"""The settings that are stored with a video, and whether another run's differ from them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from resight.configs import Config
from resight.configs.schema import OTHER_CLASSES
from resight.models.interface import Embedder
from resight.pipeline.sources.fingerprint import fingerprint_file

Settings = Mapping[str, Any]  # a video's, as the memory keeps them

INDIFFERENT = {"source": "decoder", "runtime": "device"}  # how the work is done, not what it is
ABSENT_UNLESS_USED = dict.fromkeys(["own_detectors", "own_relations"])


def settings_of(
    config: Config,
    own_embedders: Mapping[str, Embedder],
    camera: str | None = None,
    detections: str | Path | None = None,
) -> dict[str, Any]:
    """What decides a video's results. The addresses of cameras do not, and may hold passwords.

    A caller's own embedder stands among the config's, under the name of its space.
    """
    own = config.model_copy(update={"camera": camera, "zones": config.zones_of(camera)})
    settings = own.model_dump(mode="json", exclude={"videos", "cameras", "db", "retention", "ray"})
    if OTHER_CLASSES in own_embedders:
        settings["embedder"] = {}
    settings["embedder"] |= {label: embedder.space for label, embedder in own_embedders.items()}
    if detections and Path(detections).is_file():
        return settings | {"detections": fingerprint_file(Path(detections))}
    return settings | {"detections": detections and "piped"}


def embedder_in(settings: Settings, label: str) -> Any:
    """The embedder that a video's settings give a class, as it is written there."""
    chosen = settings.get("embedder", {})
    return chosen.get(label.casefold(), chosen.get(OTHER_CLASSES, "auto"))


def changed_settings(before: Settings | None, now: Settings, may_have_grown: bool) -> list[str]:
    """The keys that would give other results. One that an older release lacked does not count."""
    before = {**ABSENT_UNLESS_USED, **before} if before else {}
    now = {**ABSENT_UNLESS_USED, **now}
    if may_have_grown and before.get("detections") and now["detections"]:
        del before["detections"]  # a file of boxes has to grow with its video

    def meaning(settings: Settings, key: str) -> object:
        if key == "embedder":  # `reembed` may have put the same choice in other words
            labels = now["classes"] or [OTHER_CLASSES, *before[key], *now[key]]
            return [embedder_in(settings, label) for label in labels]
        return settings[key] | {INDIFFERENT[key]: None} if key in INDIFFERENT else settings[key]

    return [key for key in now if key in before and meaning(before, key) != meaning(now, key)]
