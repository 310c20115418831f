import shutil

import numpy as np
import pytest

from resight.app import cli
from resight.configs import ResightError, load_config
from resight.memory import Memory
from resight.memory.store.database import writing
from resight.pipeline import Detections, Finder, Pipeline, reembed
from resight.pipeline.reid import reembedding
from tests.support.albums import photo, rows, show, whole

THINGS = {"dog/dog": "dog", "dog/dog6": "dog", "teapot/teapot": "teapot"}
OSNET = load_config("default", ["embedder=osnet"])


@pytest.fixture(scope="module")
def original(data, weights, tmp_path_factory):
    db = tmp_path_factory.mktemp("reembedding") / "original.db"
    for thing, label in THINGS.items():
        show(db, photo(data, thing), whole(label))
    return db


@pytest.fixture
def db(original, tmp_path):
    return shutil.copy(original, tmp_path / "resight.db")


def embedders(db):
    query = "SELECT DISTINCT label, space FROM views JOIN objects ON objects.id = object_id"
    return {(label, space.partition("-")[0]) for label, space in Memory(db).sql(query)[1]}


def vectors(db):
    return np.stack([np.frombuffer(row, "<f2") for (row,) in rows(db, "SELECT vector FROM views")])


def interrupt(*_):
    raise KeyboardInterrupt


def test_things_are_known_again_in_the_new_space(db, data):
    before = list(Memory(db).objects())
    assert sum(moved.views for moved in reembed(OSNET, db)) == len(vectors(db))
    assert embedders(db) == {("dog", "osnet"), ("teapot", "osnet")}
    assert list(Memory(db).objects()) == before
    assert Memory(db).check() == []
    dog = photo(data, "dog/dog6")
    assert Finder(db).find(dog, whole=True)[0].match.id == 2
    assert show(db, dog, whole("dog"), "embedder=osnet") == [(2, "seen_before")]


def test_there_and_back_gives_nearly_the_same_vectors(db, original):
    reembed(OSNET, db)
    reembed("default", db)
    assert (vectors(db) * vectors(original)).sum(axis=1).min() > 0.95


@pytest.mark.parametrize("settings", [["embedder.dog=osnet"], ["embedder=osnet", "classes=dog"]])
def test_one_class_moves_alone(db, data, settings):
    reembed(load_config("default", settings), db)
    assert embedders(db) == {("dog", "osnet"), ("teapot", "dinov2")}
    with pytest.raises(ResightError, match="has dog in the space osnet"):
        show(db, photo(data, "dog/dog"), whole("dog"))
    teapot = photo(data, "teapot/teapot")
    assert show(db, teapot, whole("teapot"), "classes=teapot") == [(3, "seen_before")]


def test_an_interrupted_move_is_refused_until_it_is_finished(db, data, monkeypatch):
    monkeypatch.setattr(reembedding, "BATCH", 1)
    with pytest.raises(KeyboardInterrupt):
        reembed(OSNET, db, on_progress=interrupt)
    assert {("dog", "osnet"), ("dog", "dinov2")} <= embedders(db)

    dog = photo(data, "dog/dog")
    for embedder in ("osnet", "auto"):
        with pytest.raises(ResightError, match="moved only some views of dog, teapot"):
            show(db, dog, whole("dog"), f"embedder={embedder}")
    with pytest.raises(ResightError, match="moved only some"):
        Finder(db).find(dog)

    assert sum(moved.views for moved in reembed(OSNET, db)) == len(vectors(db)) - 1
    assert show(db, dog, whole("dog"), "embedder=osnet") == [(1, "seen_before")]


def test_a_run_with_another_embedder_is_refused_and_changes_nothing(db, data):
    campus = data / "people/TUD-Campus"
    with pytest.raises(ResightError, match=r"all would seem new.*reembed"):
        Pipeline(OSNET, db).run(campus / "video.mp4", detections=campus / "gt.txt")
    assert len(list(Memory(db).videos())) == len(THINGS)


def test_a_space_of_other_weights_is_refused_until_it_is_moved(db, data):
    rows(db, "UPDATE spaces SET name = 'dinov2-other'")
    dog = photo(data, "dog/dog")
    with pytest.raises(ResightError, match="dinov2-other"):
        show(db, dog, whole("dog"))
    with pytest.raises(ResightError, match="other weights"):
        Finder(db).find(dog, whole=True)
    reembed("default", db)
    assert show(db, dog, whole("dog")) == [(1, "seen_before")]


def test_a_thing_relabelled_after_its_views_does_not_stop_the_same_config(db, data):
    rows(db, "UPDATE objects SET label = 'person' WHERE label = 'teapot'")
    assert show(db, photo(data, "dog/dog"), whole("dog")) == [(1, "seen_before")]


def test_query_embeddings_serve_if_every_view_has_one(db, data, tmp_path):
    queries = load_config("default", ["embedder=query"])
    with pytest.raises(ResightError, match="do not all have query embeddings"):
        reembed(queries, db)
    assert Finder(db).find(photo(data, "dog/dog"), whole=True)[0].match.id == 1

    box, other = whole("dog"), tmp_path / "other.db"
    query = np.float32([[3, 4]])
    show(other, photo(data, "dog/dog"), Detections(box.boxes, box.class_scores, box.labels, query))
    reembed(queries, other)
    assert np.allclose(vectors(other), [0.6, 0.8], atol=1e-3)


def test_the_command(db, capsys, tmp_path):
    def run(*more):
        status = cli.main(["reembed", "--db", str(db), "--set", "embedder.dog=osnet", *more])
        return status, "".join(capsys.readouterr())

    assert "moved to osnet\nteapot: already with dinov2" in run()[1]
    assert run() == (0, "dog: already with osnet\nteapot: already with dinov2\n")
    with writing(db):
        assert "being written by another run" in run()[1]
    assert run("--db", str(tmp_path / "none.db"))[0] == 2
    assert not (tmp_path / "none.db").exists()

    rows(db, "UPDATE views SET crop = x'ffd8' WHERE id = 1")
    assert "view 1 is damaged" in run("--set", "embedder.dog=dinov2")[1]
