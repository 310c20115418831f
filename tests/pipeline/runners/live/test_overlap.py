"""Cameras that run at once, on staged frames with exact boxes and the real embedder."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from skimage import data as photos

from resight.configs import Config
from resight.memory import Memory
from resight.memory.store.database import writing
from resight.pipeline import Pipeline
from resight.pipeline.detection.spec import own_boxes_spec
from resight.pipeline.runners.live.session_group import SessionGroup
from resight.pipeline.sources.frame import Frame
from tests.support.scenes import HEIGHT, LABELS, WIDTH, Prop, shoot

CUP = photos.coffee()[10:390, 70:490]
CAT = photos.chelsea()[:, 30:400]
START, FPS = datetime(2026, 3, 2, tzinfo=UTC), 4


class Studio:
    def __init__(self, group):
        self.group, self.ticks, self.began = group, 0, {}

    def act(self, seconds, **views):
        """Each camera sees its props. One that is named for the first time starts then."""
        for _ in range(round(seconds * FPS)):
            for camera, props in views.items():
                if camera not in self.group.sessions:
                    self.begin(camera)
                image, found = shoot(props)
                ticks = self.ticks - self.began[camera]
                result = self.group.add(camera, Frame(ticks + 1, ticks / FPS, image), [found])
                ids = [thing.object_id for thing in result.in_view if thing.object_id]
                assert len(ids) == len(set(ids))
                self.group.commit_if_due()
            self.ticks += 1

    def begin(self, camera):
        self.began[camera], start = self.ticks, START + timedelta(seconds=self.ticks / FPS)
        specs, size = [own_boxes_spec(Config(), LABELS)], {"width": WIDTH, "height": HEIGHT}
        self.group.begin(camera, specs, camera, start, name=camera, **size)


@pytest.fixture
def studio(models, tmp_path):
    @contextmanager
    def film():
        pipeline, events = Pipeline(Config(), tmp_path / "m.db"), []
        pipeline.embedders = models[1]
        with writing(pipeline.db) as connection:
            studio = Studio(SessionGroup(pipeline, connection, events.append))
            studio.events, studio.memory = events, Memory(pipeline.db)
            yield studio
            assert studio.memory.check() == []  # as a reader sees it mid-run
            for camera in list(studio.group.sessions):
                studio.group.end(camera)
        assert studio.memory.check() == []

    return film


def told(studio, *kinds):
    return [(e.camera, e.type, e.object_id) for e in studio.events if e.type in kinds]


def test_a_stranger_in_two_cameras_at_once_is_one_object(studio):
    with studio() as s:
        s.act(3, a=[Prop(CUP, 50)], b=[Prop(CUP, 400, 150, height=90)])
        s.act(6, a=[], b=[Prop(CUP, 400, 150, height=90)])
        assert told(s, "left") == [("a", "left", 1)]
        assert [(w.id, w.in_view) for w in s.memory.at()] == [(1, True)]
    assert told(s, "new", "seen_before", "unsure") == [("a", "new", 1), ("b", "seen_before", 1)]
    [second] = s.memory.events(type="seen_before")
    assert second.detail["absent_seconds"] == 0


def test_different_things_in_two_cameras_stay_apart(studio):
    with studio() as s:
        s.act(3, a=[Prop(CUP, 50)], b=[Prop(CAT, 50)])
    assert told(s, "new", "seen_before", "unsure") == [("a", "new", 1), ("b", "new", 2)]


def test_an_object_is_never_twice_in_one_camera(studio):
    with studio() as s:
        s.act(3, a=[Prop(CUP, 50)])
        s.act(4, a=[Prop(CUP, 50)], b=[Prop(CUP, 50), Prop(CUP, 400)])
    assert len(list(s.memory.objects(video="b"))) == 2
    assert len(list(s.memory.objects(video="a"))) == 1


def test_two_objects_become_one_when_a_camera_gets_a_better_look(studio):
    hidden = CUP.copy()
    hidden[:, :350] = CAT[:1, :350]
    with studio() as s:
        s.act(2, a=[Prop(CUP, 50)], b=[Prop(hidden, 300)])
        assert len(list(s.memory.objects())) == 2
        s.act(4, a=[Prop(CUP, 50)], b=[Prop(CUP, 300)])
        s.act(6, a=[], b=[])
    assert {("a", "left", 1), ("b", "left", 1)} <= set(told(s, "left"))


def test_a_flickering_camera_does_not_disturb_a_steady_one(studio, monkeypatch):
    monkeypatch.setattr("resight.pipeline.reid.identities.MAX_SIGHTINGS", 2)
    steady = [Prop(CUP, 50)]
    with studio() as s:
        for _ in range(4):
            s.act(1, a=steady, b=[Prop(CUP, 300)])
            s.act(1.5, a=steady, b=[])
        s.act(3, a=[*steady, Prop(CUP, 400)], b=[])
    assert told(s, "left") == [("b", "left", 1)][: len(told(s, "left"))]
    assert len(list(s.memory.objects(video="a"))) == 2
    assert [e.type for e in s.memory.events(video="b", type=["new", "seen_before"])] == [
        "seen_before"
    ]


def test_a_camera_that_drops_finds_its_things_again(studio):
    both = {"a": [Prop(CUP, 50)], "b": [Prop(CUP, 300), Prop(CAT, 20, label="cat")]}
    with studio() as s:
        s.act(3, **both)
        s.group.end("b")
        s.act(2, a=both["a"])
        s.act(3, **both)
    assert [thing.visits for thing in s.memory.objects()] == [3, 2]
    assert len(told(s, "new")) == 2
