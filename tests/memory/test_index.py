"""The vector index, made to turn approximate and go to a file at a few hundred views."""

import shutil

import numpy as np
import pytest
from sqlalchemy import delete

from resight.memory import Memory
from resight.memory.index.vector_index import VectorIndex, _SpaceIndex
from resight.memory.maintenance.integrity import JPEG
from resight.memory.store import schema
from resight.memory.store.database import reader, writing
from tests.support.memories import Builder

SPACE, OBJECTS, VIEWS = "model-abc", 60, 6


def looks(individual, view, world=0):
    own, change = (
        np.random.default_rng([world, individual, *more]).normal(size=32)
        for more in ([], [1, view])
    )
    vector = own + 0.3 * change
    return (vector / np.linalg.norm(vector)).astype(np.float32)


def grow(path, individuals, world=0):
    """Add them as a run would, asking the index after each."""
    with writing(path) as connection:
        builder, index = Builder(connection), VectorIndex(connection)
        video = builder.video(f"{individuals[0]}.mp4")
        for individual in individuals:
            sighting = builder.sighting(builder.object("cup"), video, 0, 0.1)
            connection.execute(delete(schema.views).where(schema.views.c.sighting_id == sighting))
            for view in range(VIEWS):
                row = {"frame": 1, "time": 0, "quality": 1, "space_id": 1, "crop": JPEG}
                vector = looks(individual, view, world)
                builder.add(schema.views, sighting_id=sighting, vector=vector, **row)
            index.nearest_objects(SPACE, vector, 1)
    return path


def answers(path):
    with reader(path).connect() as connection:
        index = VectorIndex(connection)
        return [index.nearest_objects(SPACE, looks(n, VIEWS), 3) for n in range(1, OBJECTS + 1)]


def index_of(path):
    [file] = path.parent.glob(f"{path.name}*.faiss")
    return file


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr("resight.memory.index.vector_index.EXACT_VIEWS", 200)
    monkeypatch.setattr("resight.memory.index.vector_index.UPKEEP_VIEWS", 30)


@pytest.fixture
def path(tmp_path):
    return grow(tmp_path / "m.db", range(1, OBJECTS + 1))


def test_each_individual_is_nearest_to_itself(path):
    assert [found[0] for found in answers(path)] == list(range(1, OBJECTS + 1))
    assert {len(set(found)) for found in answers(path)} == {3}


def test_opening_reads_the_file_and_only_the_views_since(path, monkeypatch):
    add, read = _SpaceIndex._add_new_views, []

    def counting(space):
        add(space)
        read.append(space._added)

    monkeypatch.setattr(_SpaceIndex, "_add_new_views", counting)
    answers(path)
    assert 0 <= max(read) < 30


@pytest.mark.parametrize("fault", ["missing", "damaged", "cut short", "stale", "another's"])
def test_a_bad_file_changes_no_answer(tmp_path, caplog, fault):
    path = grow(tmp_path / "m.db", range(1, 46))
    earlier = index_of(path).read_bytes()
    expected = answers(grow(path, range(46, OBJECTS + 1)))
    file, sound = index_of(path), index_of(path).read_bytes()
    assert not caplog.text

    if fault == "missing":
        file.unlink()
    elif fault == "another's":
        shutil.copy(index_of(grow(tmp_path / "other.db", range(1, 46), world=1)), file)
    else:
        damaged = sound[:-500] + bytes(100) + sound[-400:]
        file.write_bytes({"damaged": damaged, "cut short": sound[:99], "stale": earlier}[fault])
    assert answers(path) == expected
    assert "rebuilding the index" in caplog.text


def test_forgetting_takes_the_file_too(path):
    Memory(path).forget(7)
    assert not list(path.parent.glob("*.faiss*"))
    assert 7 not in {object_id for found in answers(path) for object_id in found}


def test_a_merge_needs_no_new_index(path, caplog):
    grow(path, [OBJECTS + 1])
    Memory(path).merge(OBJECTS + 1, 7)
    with reader(path).connect() as connection:
        assert VectorIndex(connection).nearest_objects(SPACE, looks(OBJECTS + 1, VIEWS), 1) == [7]
    assert not caplog.text
