import json

import numpy as np
import PIL.Image
import pytest

from resight.app import cli
from resight.configs import ResightError, load_config
from resight.memory import Memory
from resight.memory.store.database import writing
from resight.pipeline import Finder, Pipeline
from tests.support.albums import SIDE, photo, show, whole

PETS = ["dog/dog", "dog/dog6", "dog/dog7", "cat/cat2"]
TOY = "toy/monster_toy"  # of no class that is looked for
CLASSES = "classes=[dog, cat]"


@pytest.fixture(scope="module")
def detect(weights):
    detectors = Pipeline().detectors
    return lambda image: detectors.detect([image])[0][0]


@pytest.fixture(scope="module")
def db(data, detect, tmp_path_factory):
    db = tmp_path_factory.mktemp("search") / "resight.db"
    for number, pet in enumerate(PETS, 1):
        image = photo(data, pet)
        assert show(db, image, detect(image), CLASSES)[0][0] == number
    show(db, photo(data, TOY), whole("toy"), "classes=toy")
    return db


@pytest.fixture(scope="module")
def finder(db):
    return Finder(db)


@pytest.mark.parametrize("pet", PETS)
def test_another_photo_ranks_its_object_first(finder, data, pet):
    (finding,) = finder.find(photo(data, pet, 1))
    assert finding.label == pet[:3]
    assert finding.candidates[0].id == PETS.index(pet) + 1


def test_each_thing_in_a_photo_gets_its_own_verdict(finder, data):
    findings = finder.find(np.hstack([photo(data, "cat/cat2"), photo(data, "dog/dog6")]))
    left, right = sorted(findings, key=lambda finding: finding.box)
    assert (left.match.id, right.match.id) == (4, 2)
    assert left.verdict == "seen_before" and left.match.score >= left.threshold


def test_a_stranger_matches_none(finder, data):
    (finding,) = finder.find(photo(data, "clock/clock"), limit=2)
    assert (finding.verdict, finding.match, len(finding.candidates)) == ("new", None, 2)
    assert finding.candidates[0].score < finding.threshold


def test_where_nothing_is_detected_the_whole_photo_is_the_crop(finder, data):
    (finding,) = finder.find(photo(data, TOY))
    assert (finding.label, finding.box, finding.match.id) == (None, [0, 0, SIDE, SIDE], 5)


def test_a_search_only_reads_and_works_while_a_run_writes(finder, db, data):
    before = db.read_bytes()
    with writing(db) as connection:
        connection.exec_driver_sql("DELETE FROM views")
        assert finder.find(photo(data, TOY), whole=True)[0].match.id == 5
        connection.rollback()
    assert db.read_bytes() == before


def test_a_memory_of_query_embeddings(data, weights, tmp_path):
    db, dog = tmp_path / "queries.db", photo(data, "dog/dog")
    with Pipeline(load_config("default", [CLASSES, "embedder=query"]), db).feed() as feed:
        for step in range(8):
            feed.step(dog, step / 5)
    finder = Finder(db)
    assert finder.find(dog)[0].candidates[0].id == 1
    with pytest.raises(ResightError, match="query embeddings"):
        finder.find(dog, whole=True)


def test_an_empty_memory_knows_nothing(tmp_path):
    with writing(tmp_path / "empty.db"):
        pass
    (finding,) = Finder(tmp_path / "empty.db").find(np.zeros((1, 1, 3), np.uint8))
    assert (finding.verdict, finding.candidates) == ("new", ())


@pytest.mark.parametrize("bad", [np.zeros((4, 4)), np.zeros((0, 4, 3), np.uint8), None, __file__])
def test_what_is_no_photo_is_refused(finder, bad):
    with pytest.raises(ResightError, match=r"photo must be|not a picture"):
        finder.find(bad)


def test_the_command(db, data, tmp_path, capsys):
    def run(thing, *options):
        PIL.Image.fromarray(photo(data, thing)).save(path := tmp_path / "photo.png")
        assert cli.main(["find", str(path), "--db", str(db), "--whole", *options]) == 0
        return capsys.readouterr().out

    assert run(TOY).startswith("the whole photo: seen before, as toy 5")
    assert "none matches" in run("clock/clock")
    (finding,) = json.loads(run(TOY, "--format", "json", "--limit", "0"))
    assert len(finding["candidates"]) == len(list(Memory(db).objects()))
    assert "match_last_seen_time" in run(TOY, "--format", "csv")
