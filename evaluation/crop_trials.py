"""Playing crops through a real memory, as if a video had shown them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from resight.evaluation.clips import Stage, StoredVerdict
from resight.evaluation.crops import VIEWS, CropSighting, Fold
from resight.evaluation.measures import MEMORY_SIZES
from resight.evaluation.outcomes import Answer, Arrival, Offer, Picture, captioned, outcome_of
from resight.evaluation.stored import read_verdicts
from resight.memory.queries.footage import box_table
from resight.memory.store import Connection
from resight.memory.store.database import rolled_back, writing
from resight.memory.writing.videos import add_video
from resight.memory.writing.writer import MemoryWriter
from resight.models.interface import Embedder, Floats
from resight.pipeline.runners.commits import ManualCommits
from resight.pipeline.session import Session
from resight.pipeline.sources import read_image
from resight.pipeline.tracklets.crops import shrink, to_jpeg
from resight.pipeline.updates import (
    Step,
    TrackBox,
    TrackEnded,
    TrackExtended,
    TrackStarted,
    TrackView,
    Update,
    ViewGained,
)

FRAME_PERIOD = 0.4  # seconds; a sighting gains a view in each frame until it has them all
FRAMES = VIEWS + 3  # that a sighting lasts: long enough to be given its verdict while in view
SLOT = 200  # pixels from one box to the next, each half as wide
BATCH = 64  # crops in memory at once


@contextmanager
def scratch_memory() -> Iterator[Connection]:
    with TemporaryDirectory() as folder, writing(Path(folder, "memory.db")) as connection:
        yield connection


def embed_crops(embedder: Embedder, folds: Iterable[Fold]) -> dict[Path, Floats]:
    paths = sorted({crop for fold in folds for part in fold for s in part for crop in s.crops})
    vectors: dict[Path, Floats] = {}
    for batch in batched(paths, BATCH, strict=False):
        embedded = embedder.embed([shrink(read_image(path)) for path in batch])
        vectors.update(zip(batch, embedded, strict=True))
    return vectors


def smaller(fold: Fold) -> Iterator[Fold]:
    """The fold while its memory was filling, with about as many strangers as known individuals."""
    known = {sighting.individual for sighting in fold.remembered}
    strangers = list(dict.fromkeys(s.individual for s in fold.later if s.individual not in known))
    for size in (size for size in MEMORY_SIZES if size < len(known)):
        chosen = {*(sighting.individual for sighting in fold.remembered[:size]), *strangers[:size]}
        yield Fold(fold.remembered[:size], [s for s in fold.later if s.individual in chosen])


@dataclass(frozen=True)
class CropTrials:
    connection: Connection
    label: str
    space: str
    vectors: Mapping[Path, Floats]

    def play(self, fold: Fold) -> list[Arrival]:
        """Fill the memory, then put each later sighting to it. None teaches it about the next."""
        with rolled_back(self.connection):
            given = self._show(fold.remembered)
            known = {id_: s for (id_, _), s in zip(given, fold.remembered, strict=True)}
            earlier = {sighting.individual: sighting for sighting in fold.remembered}
            return [self._ask(s, known, earlier.get(s.individual)) for s in fold.later]

    def _ask(
        self, sighting: CropSighting, known: dict[int, CropSighting], earlier: CropSighting | None
    ) -> Arrival:
        with rolled_back(self.connection):
            [(final_id, verdict)] = self._show([sighting])

        def answer(stage: Stage, object_id: int) -> Answer:
            right = known[object_id] is earlier if object_id in known else None
            return Answer(outcome_of(bool(earlier), right, verdict.unsure[stage]), object_id)

        scores = {final_id: verdict.score} if final_id in known else verdict.candidates
        offers = (Offer(s, known[id_] is earlier) for id_, s in scores.items() if id_ in known)
        taken_for = known.get(final_id)
        return Arrival(
            sighting.crops[0].name,
            time=0,
            individual=sighting.individual,
            returning=bool(earlier),
            absence=None,
            known=len(known),
            answers={
                "first": answer("first", verdict.first_id),
                "final": answer("final", final_id),
            },
            offer=max(offers, key=lambda offer: offer.score, default=None),
            pictures=captioned(
                _picture(sighting), _picture(earlier), _picture(taken_for, unless=earlier)
            ),
        )

    def _show(self, together: Sequence[CropSighting]) -> list[tuple[int, StoredVerdict]]:
        """Run a video of these side by side, and return each one's object and verdict.

        The video has a camera of its own and no date, so neither place nor time tells anything.
        """
        size = {"width": SLOT * len(together), "height": SLOT}
        video_id = add_video(self.connection, None, name="crops", **size)
        session = Session(MemoryWriter(self.connection, video_id), ManualCommits())
        *steps, last = (self._step(together, frame) for frame in range(1, FRAMES + 1))
        session.apply_all(steps)
        session.finish(last)

        verdicts = read_verdicts(self.connection, video_id)
        boxes = box_table(self.connection, video_id, label=None).tolist()
        first_frame = [(left, ids) for frame, *ids, _, left, _, _, _ in boxes if frame == 1]
        return [(int(owner), verdicts[int(own)]) for _, (owner, own) in sorted(first_frame)]

    def _step(self, together: Sequence[CropSighting], frame: int) -> Step:
        updates = [
            u for slot, each in enumerate(together) for u in self._updates(slot, each, frame)
        ]
        updates.sort(key=lambda update: isinstance(update, TrackEnded))
        return Step(frame, (frame - 1) * FRAME_PERIOD, updates)

    def _updates(self, slot: int, sighting: CropSighting, frame: int) -> Iterator[Update]:
        track, time = slot + 1, (frame - 1) * FRAME_PERIOD
        edges = SLOT * np.array([slot + 0.25, 0.25, slot + 0.75, 0.75], np.float32)
        box = TrackBox(frame, time, edges, score=1)
        yield (TrackStarted if frame == 1 else TrackExtended)(track, box, self.label)
        if 0 <= (view := frame - 2) < len(sighting.crops):
            vector = self.vectors[sighting.crops[view]]
            yield ViewGained(track, TrackView(frame, time, 1, b"", self.space, vector))
        if frame == FRAMES:
            yield TrackEnded(track, box)


def _picture(sighting: CropSighting | None, unless: CropSighting | None = None) -> Picture | None:
    return partial(_as_jpeg, sighting.crops[0]) if sighting and sighting is not unless else None


def _as_jpeg(path: Path) -> bytes:
    return to_jpeg(shrink(read_image(path)))
