"""The settings that are stored with a video, and whether another run's differ from them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from resight.configs import Config
from resight.configs.schema import OTHER_CLASSES
from resight.pipeline.checkpoint.prior import Prior
from resight.pipeline.sources.fingerprint import fingerprint_file

Settings = Mapping[str, Any]  # a video's, as the memory keeps them

INDIFFERENT = {"source": "decoder", "runtime": "device"}  # how the work is done, not what it is


def settings_of(
    config: Config, camera: str | None, detections: str | Path | None = None
) -> Settings:
    """What decides a video's results. The addresses of cameras do not, and may hold passwords."""
    own = config.model_copy(update={"camera": camera, "zones": config.zones_of(camera)})
    settings = own.model_dump(mode="json", exclude={"videos", "cameras", "db", "retention", "ray"})
    if detections and Path(detections).is_file():
        return settings | {"detections": fingerprint_file(Path(detections))}
    return settings | {"detections": detections and "piped"}


def changed_settings(prior: Prior, now: Settings) -> list[str]:
    """The keys that would give other results. One that an older release lacked does not count."""
    before = dict((prior.row and prior.row.settings) or {})
    if prior.may_have_grown and before.get("detections") and now["detections"]:
        del before["detections"]  # a file of boxes has to grow with its video

    def meaning(settings: Settings, key: str) -> object:
        if key == "embedder":  # `reembed` may have put the same choice in other words
            labels = now["classes"] or [OTHER_CLASSES, *before[key], *now[key]]
            return list(map(Config(embedder=settings[key]).embedder_for, labels))
        return settings[key] | {INDIFFERENT[key]: None} if key in INDIFFERENT else settings[key]

    return [key for key in now if key in before and meaning(before, key) != meaning(now, key)]
