import shutil

import pytest

from resight.pipeline import Pipeline
from tests.support.albums import rows
from tests.support.memories import kitchen


@pytest.fixture
def rooms(tmp_path):
    """A made-up memory with states, relations and an unsure object, but no real pictures."""
    return kitchen(tmp_path / "kitchen.db")


@pytest.fixture(scope="session")
def _campus(data, weights, tmp_path_factory):
    db, folder = tmp_path_factory.mktemp("viewer") / "campus.db", data / "people/TUD-Campus"
    Pipeline("people", db).run(folder / "video.mp4", detections=folder / "gt.txt")
    return db


@pytest.fixture
def film(data, tmp_path):
    return shutil.copy(data / "people/TUD-Campus/video.mp4", tmp_path / "video.mp4")


@pytest.fixture
def campus(_campus, film, tmp_path):
    """A real memory of `film`."""
    db = shutil.copy(_campus, tmp_path / "campus.db")
    rows(db, "UPDATE videos SET path = ?", str(film))
    return db
