"""The JSON API. `docs/viewer.md` describes each route."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from flask import Blueprint, Response, request

from resight.app.viewer.exchange import (
    field,
    filters,
    jpeg,
    json,
    limit,
    number,
    numbers,
    or_not_found,
    page,
)
from resight.app.viewer.footage import read_frame
from resight.configs import ResightError
from resight.memory import Memory
from resight.memory.queries.filters import Filters, Scope
from resight.models.interface import Image
from resight.pipeline.reid.search import CANDIDATES, Finder
from resight.pipeline.sources import read_image
from resight.pipeline.tracklets.crops import to_jpeg

ID = f"int(max={2**62})"  # within SQLite's integers
OBJECT = f"/objects/<{ID}:which>"
FRAME = f"/videos/<{ID}:video>/frames/<{ID}:frame>"


def create_api(memory: Memory) -> Blueprint:
    api = Blueprint("api", __name__)
    finder, finding = Finder(memory.path), Lock()  # a model takes one caller at a time

    @api.get("/overview")
    def overview() -> Response:
        return json({"name": memory.path.name, **vars(memory.overview())})

    @api.get("/objects")
    def objects() -> Response:
        return page(partial(memory.objects, **filters(Filters)))

    @api.get("/unsure")
    def unsure() -> Response:
        return page(partial(memory.unsure, **filters(Scope)))

    @api.get(OBJECT)
    @or_not_found()
    def one_object(which: int) -> Response:
        return json(memory.object(which))

    @api.get(f"{OBJECT}/history")
    def history(which: int) -> Response:
        most, skip = limit(), number("skip") or 0
        with or_not_found():
            return json(memory.history(which, limit=most, skip=skip))

    @api.get(f"{OBJECT}/sightings")
    def sightings(which: int) -> Response:
        with or_not_found():
            memory.object(which)
        return page(partial(memory.sightings, which, ids=numbers("id")))

    @api.get(f"{OBJECT}/views")
    def views(which: int) -> Response:
        most = limit()
        with or_not_found():
            return json(memory.views(which, limit=most))

    @api.get(f"{OBJECT}/crop")
    @or_not_found()
    def best_crop(which: int) -> Response:
        if not (best := memory.views(which, limit=1)):
            raise ResightError(f"object {which} has no views")
        return jpeg(memory.crop(best[0].id))

    @api.get(f"/views/<{ID}:view>/crop")
    @or_not_found()
    def crop(view: int) -> Response:
        return jpeg(memory.crop(view))

    @api.get("/videos")
    def videos() -> Response:
        return page(memory.videos)

    @api.get(FRAME)
    @or_not_found()
    def picture(video: int, frame: int) -> Response:
        return jpeg(to_jpeg(read_frame(memory, video, frame)))

    @api.get(f"{FRAME}/boxes")
    @or_not_found()
    def boxes(video: int, frame: int) -> Response:
        return json(memory.boxes(video, frame))

    @api.post(f"{OBJECT}/settle")
    def settle(which: int) -> Response:
        return json(memory.settle(which, field("same_as", int)))

    @api.post(f"{OBJECT}/name")
    def name(which: int) -> Response:
        return json(memory.name(which, field("name", str)))

    @api.post("/find")
    def find() -> Response:
        photo, most = _uploaded_photo(), limit(CANDIDATES)
        with finding:
            return json(finder.find(photo, whole=bool(number("whole")), limit=most))

    return api


def _uploaded_photo() -> Image:
    with TemporaryDirectory() as folder:
        path = Path(folder, "photo")
        path.write_bytes(request.get_data())
        try:
            return read_image(path)
        except ResightError as error:
            raise ResightError(str(error).replace(str(path), "that file")) from None
