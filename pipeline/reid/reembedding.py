"""Moving a memory to other embedders, from the crops that it keeps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from resight.configs import Config, ResightError, load_config
from resight.memory import Memory
from resight.memory.maintenance.reembedding import (
    begin_move,
    finish_move,
    move_views,
    views_to_move,
)
from resight.memory.queries.spaces import labels_of
from resight.memory.store.database import writing
from resight.memory.store.timeline import AnyRow
from resight.models.interface import BasicEmbedder, Embedder, Floats, Image
from resight.models.own import own_embedders
from resight.models.vectors import unit
from resight.pipeline.reid.spaces import SpaceCheck
from resight.pipeline.settings import Settings, embedder_in, settings_of
from resight.pipeline.tracklets import Embedders

BATCH = 64  # views to a commit, which is all that an interruption loses
TRIAL_CROP = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)


@dataclass(frozen=True)
class Moved:
    label: str
    embedder: str
    views: int  # 0 if the class was already in that embedder's space


def reembed(
    config: Config | str | Path = "default",
    db: str | Path | None = None,
    *,
    embedders: Mapping[str, BasicEmbedder] | None = None,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> list[Moved]:
    """Give each of the config's classes, or all if it names none, the embedder that it says.

    `embedders` are the caller's own, as for `Pipeline`.
    After an interruption, runs and searches refuse the memory until this has been called again.
    """
    config = config if isinstance(config, Config) else load_config(config)
    own = own_embedders(embedders)
    with writing(Memory(db or config.db).path) as connection:
        chosen, check = Embedders(config, own), SpaceCheck(connection)
        labels = labels_of(connection, config.classes)
        if trained := next(filter(chosen.defaults_to_queries, labels), None):
            # Read as `query`, it would move a teacher's memory to the teacher's frozen queries.
            raise ResightError(
                f"with this detector, `embedder: auto` means its own queries for {trained}, which "
                "cannot be made from crops; name an embedder"
            )
        targets = {label: chosen.for_label(label) for label in labels}
        spaces = {label: to.space if to else None for label, to in targets.items()}
        waiting = {label: views_to_move(connection, label, to) for label, to in spaces.items()}
        for label, view_ids in waiting.items():  # a trial, so that a fault moves nothing
            if view_ids and (embedder := chosen.own_for(label)):
                check.check_length(embedder.space, embedder.embed([TRIAL_CROP]).shape[1])
        begin_move(connection, [label for label, view_ids in waiting.items() if view_ids])

        done, total = 0, sum(map(len, waiting.values()))
        for label, view_ids in waiting.items():
            for batch in batched(view_ids, BATCH, strict=False):
                move_views(connection, batch, spaces[label], partial(_embed, targets[label]))
                connection.commit()
                on_progress(done := done + len(batch), total)
        finish_move(connection, labels, partial(_note_embedders, settings_of(config, own)))
    return [
        Moved(label, embedder.name if embedder else "query", len(waiting[label]))
        for label, embedder in targets.items()
    ]


def _embed(embedder: Embedder | None, views: Sequence[AnyRow]) -> Floats:
    if embedder:
        return embedder.embed([_decode(view) for view in views])
    return unit(np.stack([view.query for view in views]))


def _note_embedders(now: Settings, stored: dict[str, Any]) -> None:
    """Make a video's stored settings name the embedders that its views now come from."""
    chosen = {label: embedder_in(now, label) for label in now["classes"]}
    stored["embedder"] = stored.get("embedder", {}) | chosen if chosen else now["embedder"]


def _decode(view: AnyRow) -> Image:
    picture = cv2.imdecode(np.frombuffer(view.crop, np.uint8), cv2.IMREAD_COLOR)
    if picture is None:
        raise ResightError(
            f"the crop of view {view.id} is damaged; restore a backup, "
            f"or forget object {view.object_id} and run again"
        )
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), np.uint8)
