"""Each memory in `released/` was made by `resight demo` of the release that brought its format.

Its cup was then given a name. The files never change: every later release must open them whole.
"""

import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from skimage import data as photos

from resight.memory import Memory
from resight.pipeline import Finder
from tests.support.paths import ROOT

RELEASED = sorted((ROOT / "tests/memory/released").glob("*.db"))


@pytest.fixture(params=RELEASED, ids=lambda path: path.stem)
def memory(request, tmp_path):
    return Memory(shutil.copy(request.param, tmp_path))


def test_it_tells_the_same_story(memory):
    assert memory.check() == []
    assert (memory.video().name, memory.video().frames) == ("resight-demo.mp4", 27)
    things = [(thing.id, thing.label, thing.name, thing.visits) for thing in memory.objects()]
    assert things == [(1, "cup", "커피 cup", 2), (2, "cat", None, 2)]
    arrivals = [(e.type, e.object_id, e.time) for e in memory.events(type=["new", "seen_before"])]
    assert arrivals == [
        ("new", 1, 0),
        ("new", 2, 0.5),
        ("seen_before", 1, 4.75),
        ("seen_before", 2, 5.25),
    ]


def test_no_row_is_lost(memory):
    counts = {"sightings": 4, "boxes": 25, "events": 14, "states": 4, "views": 7, "corrections": 1}
    for table, count in counts.items():
        assert list(memory.sql(f"SELECT count(*) FROM main.{table}")[1]) == [(count,)]


def test_its_crops_and_vectors_are_whole(memory):
    for view in memory.views("cup"):
        Image.open(io.BytesIO(memory.crop(view.id))).load()
    vectors = [json.loads(line)["vector"] for line in memory.export("vectors")]
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1] * 7, abs=0.01)


def test_it_still_knows_its_cat(memory):
    [finding] = Finder(memory.path).find(photos.chelsea(), whole=True)
    assert finding.candidates[0].id == 2
