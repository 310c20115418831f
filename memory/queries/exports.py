"""The memory in other tools' formats, a line at a time."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Select, select

from resight.common.boxes import MOT_FIRST_PIXEL
from resight.common.outputs import check_output, starts_with
from resight.configs import ResightError
from resight.memory.queries.evidence import BOX, as_box
from resight.memory.queries.filters import Selection
from resight.memory.queries.formats import csv_lines, json_array, to_json
from resight.memory.queries.lookup import LIVING, find_video, find_word
from resight.memory.records import Box
from resight.memory.store.schema import boxes, objects, sightings, spaces, unscaled, videos, views
from resight.memory.store.timeline import VIDEO_ORDER, AnyRow, clock
from resight.memory.store.times import ROUNDING

log = logging.getLogger(__name__)

COLUMNS = (
    *("video", "frame", "time", "clock", "object_id", "label", "name", "provisional"),
    *("sighting_id", "left", "top", "right", "bottom", "score", "carried", "keypoints"),
)
VECTOR_DECIMALS = 6  # finer than the half precision that they are stored in
JPEG_HEADER_BYTES = 89  # up to the first quantisation table, which shows the encoder's settings
VISIBLE = 2  # COCO's mark for a keypoint


@dataclass(frozen=True)
class Export:
    connection: Connection
    selection: Selection
    every: float | None = None  # seconds; only an object's first box in each such period

    def lines(self, format: str) -> Iterator[str]:
        writers: dict[str, Callable[[], Iterator[str]]] = {
            "mot": self._mot,
            "csv": lambda: csv_lines(COLUMNS, self._rows()),
            "jsonl": lambda: _json_lines(dict(zip(COLUMNS, r, strict=True)) for r in self._rows()),
            "coco": self._coco,
            "vectors": self._vectors,
        }
        return writers[find_word("export format", format, writers)]()

    def save_crops(self, folder: Path) -> int:
        """Write each view as `OBJECT/VIDEO-FRAME-VIEW.jpg`, and return how many."""
        count = 0
        for row in self.connection.execute(self._views().add_columns(views.c.crop)):
            path = folder / str(row.object_id) / f"{row.video}-{row.frame:06}-{row.view_id}.jpg"
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                check_output(path, "a crop", starts_with(row.crop[:JPEG_HEADER_BYTES]))
                path.write_bytes(row.crop)
            except OSError as error:
                raise ResightError(f"{path}: {error.strerror}; choose another folder") from None
            count += 1
        return count

    def _mot(self) -> Iterator[str]:
        for _, box in self._boxes(find_video(self.connection, self.selection.video_id)):
            place = ",".join(map(str, _xywh(box, MOT_FIRST_PIXEL)))
            yield f"{box.frame},{box.object_id},{place},{box.score},-1,-1,-1\n"

    def _rows(self) -> Iterator[tuple[object, ...]]:
        for video in self._videos():
            for (label, name, provisional), box in self._boxes(video):
                yield (
                    *(video.id, box.frame, box.time, clock(video.start, box.time), box.object_id),
                    *(label, name, provisional, box.sighting_id, box.left, box.top, box.right),
                    *(box.bottom, box.score, box.carried, box.keypoints),
                )

    def _coco(self) -> Iterator[str]:
        chosen = self._videos()
        # Every frame is an image, numbered on from video to video.
        offsets = list(zip(chosen, accumulate((v.frames for v in chosen), initial=0), strict=False))
        labels = select(objects.c.label).where(LIVING).distinct().order_by(objects.c.label)
        categories = {label: n for n, label in enumerate(self.connection.scalars(labels), 1)}
        images = (
            {
                "id": offset + frame,
                "file_name": f"{Path(video.name).stem}/{frame:06}.jpg",
                "width": video.width,
                "height": video.height,
                "video_id": video.id,
                "frame_id": frame,
            }
            for video, offset in offsets
            for frame in range(1, video.frames + 1)
        )
        found = (
            (offset + box.frame, categories[label], box)
            for video, offset in offsets
            for (label, *_), box in self._boxes(video)
        )
        sections: dict[str, Iterable[object]] = {
            "videos": ({"id": video.id, "name": video.name} for video in chosen),
            "categories": ({"id": number, "name": label} for label, number in categories.items()),
            "images": images,
            "annotations": (_annotation(number, *each) for number, each in enumerate(found, 1)),
        }
        yield '{"info": {"description": "Exported by resight"}\n'
        for key, records in sections.items():
            yield f', "{key}": '
            yield from json_array(records)
        yield "}\n"

    def _vectors(self) -> Iterator[str]:
        space, query_space = spaces.alias(), spaces.alias()
        query = (
            self._views()
            .add_columns(space.c.name.label("space"), views.c.vector)
            .add_columns(query_space.c.name.label("query_space"), views.c.query)
            .join(space, space.c.id == views.c.space_id)
            .outerjoin(query_space, query_space.c.id == views.c.query_space_id)
        )
        return _json_lines(
            {**row._asdict(), "vector": _numbers(row.vector), "query": _numbers(row.query)}
            for row in self.connection.execute(query)
        )

    def _videos(self) -> list[AnyRow]:
        query = select(videos).where(*self.selection.on_videos()).order_by(*VIDEO_ORDER)
        return list(self.connection.execute(query))

    def _boxes(self, video: AnyRow) -> Iterator[tuple[Any, Box]]:
        """By frame, each with its object's label, name and whether that is provisional."""
        if not video.finished:
            log.warning("%s has been run only as far as frame %d", video.name, video.frames)
        query = select(*BOX, *objects.c["label", "name", "provisional"]).join_from(boxes, sightings)
        query = self._narrow(query, unscaled(boxes.c.time)).where(videos.c.id == video.id)
        period, shown = None, set[int]()
        for row in self.connection.execute(query.order_by(boxes.c.frame, objects.c.id)):
            box = as_box(row)
            if self.every:
                if (now := (box.time + ROUNDING) // self.every) != period:
                    period, shown = now, set()
                if box.object_id in shown:
                    continue
                shown.add(box.object_id)
            yield row[len(BOX) :], box

    def _views(self) -> Select[Any]:
        query = select(
            views.c.id.label("view_id"),
            sightings.c.object_id,
            objects.c.label,
            views.c.sighting_id,
            sightings.c.video_id.label("video"),
            *views.c["frame", "time", "quality"],
        ).join_from(views, sightings)
        return self._narrow(query, views.c.time).order_by(views.c.id)

    def _narrow(self, query: Select[Any], time: Any) -> Select[Any]:
        selection = self.selection
        return (
            query.join(objects, objects.c.id == sightings.c.object_id)
            .join(videos, videos.c.id == sightings.c.video_id)
            .where(*selection.on_objects(), *selection.on_videos(), *selection.during(time, time))
        )


def _json_lines(records: Iterable[object]) -> Iterator[str]:
    return (f"{to_json(record)}\n" for record in records)


def _numbers(vector: Any) -> list[float] | None:
    return None if vector is None else vector.astype(float).round(VECTOR_DECIMALS).tolist()


def _xywh(box: Box, first_pixel: int = 0) -> list[float]:
    """COCO counts pixels from 0, as the memory does, and MOTChallenge from 1."""
    corner = box.left + first_pixel, box.top + first_pixel
    return [round(value, 1) for value in (*corner, box.right - box.left, box.bottom - box.top)]


def _annotation(number: int, image_id: int, category_id: int, box: Box) -> dict[str, object]:
    _, _, width, height = place = _xywh(box)
    annotation: dict[str, object] = {
        "id": number,
        "image_id": image_id,
        "category_id": category_id,
        "track_id": box.object_id,
        "bbox": place,
        "area": round(width * height, 2),
        "iscrowd": 0,
        "score": box.score,
    }
    if box.keypoints:
        annotation["keypoints"] = [value for x, y in box.keypoints for value in (x, y, VISIBLE)]
        annotation["num_keypoints"] = len(box.keypoints)
    return annotation
