"""A caller's own models and rules on a live camera."""

import pytest

from resight.configs import load_config
from resight.memory import Memory
from resight.pipeline import Pipeline, RelationRule
from tests.support.plug_ins import BLUE, RED, Colours, Squares, write_squares
from tests.support.streaming import Http, wait_for


@pytest.fixture
def pipeline(tmp_path):
    return Pipeline(
        load_config("default", ["classes=[cow, goat]"]),
        tmp_path / "m.db",
        detectors=[Squares()],
        embedders={"default": Colours()},
        relations=[RelationRule("left_of", lambda a, b: a.box[0] < b.box[0])],
    )


@pytest.mark.usefixtures("clips")  # which skips without ffmpeg
def test_a_camera_runs_them_all(watching, pipeline, tmp_path):
    clip = write_squares(tmp_path / "farm.mp4", {20: RED, 200: BLUE}, seconds=2)
    with Http(clip) as server, watching([server.url]) as live:
        wait_for(lambda: any(event.type == "relation" for event in live.events))
    related = Memory(pipeline.db).objects(relation="left_of")
    assert sorted(thing.label for thing in related) == ["Cow", "goat"]
