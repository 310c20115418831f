"""The blocks of docs/recipes.md, run as they stand."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data as photos

from resight.app import cli
from resight.configs import load_config
from resight.memory import Memory
from resight.models.embedders import load_embedder
from resight.pipeline.tracklets.crops import cut_out
from tests.support.checkpoints import save_dinov2, save_osnet
from tests.support.footage import excerpt, write_still
from tests.support.paths import ROOT
from tests.support.plug_ins import colours
from tests.support.scenes import Prop, shoot

RECIPES = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]
CUP, CAT = photos.coffee()[10:390, 70:490], photos.chelsea()[:, 30:400]


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def follow(title, **names):
        """Return the lines that the recipe's Python prints."""
        [recipe] = [recipe for recipe in RECIPES if recipe.startswith(title)]
        for language, block in re.findall(r"```(\w+)\n(.*?)```", recipe, re.DOTALL):
            capsys.readouterr()
            if language == "yaml":
                Path(block.split()[1]).write_text(block)
            elif language == "sh":
                assert cli.main(shlex.split(block)[1:]) == 0
            else:
                exec(block, names)
        return capsys.readouterr().out.splitlines()

    return follow


def test_counting_visitors(follow, data, weights):
    for name, first in ("monday.mp4", 1), ("tuesday.mp4", 71):
        excerpt(data / "people/TUD-Stadtmitte/video.mp4", Path(name), first, first + 49, step=5)
    [line] = follow("Count visitors")
    visitors, returns, unsure = map(int, re.findall(r"\d+", line))
    # Nine people pass, of whom six are in both clips, some of them mostly hidden.
    assert visitors <= 9 <= visitors + unsure + 1
    assert 3 <= returns <= 6


def test_telling_a_planner(follow, data, weights):
    # Five frames a second are enough for the story, at a sixth of the cost.
    excerpt(data / "tabletop/bottles.mp4", Path("table.mp4"), step=6)
    lines = follow("Tell a planner")
    told = [re.fullmatch(r"bottle \d+: last seen (\w+) at 40 s, .* by hand .*", x) for x in lines]
    assert sorted(line[1] for line in told) == ["left", "middle", "right"]


def comings_and_goings():
    """A cup, a cat, and the cup again, at five frames a second."""
    acts = [Prop(CUP, 50)], [Prop(CAT, 250, label="cat")], [Prop(CUP, 400, height=150)]
    shots = [shoot(props) for props in acts for _ in range(20)]
    return ((n / 5, image) for n, (image, _) in enumerate(shots)), (found for _, found in shots)


def assert_the_cup_is_known_again(lines):
    said = {time: (thing, verdict) for time, thing, verdict, *_ in map(str.split, lines)}
    assert [said[time] for time in ("3.8", "7.8", "11.8")] == [
        ("1", "new"),
        ("2", "new"),
        ("1", "seen_before"),
    ]


def test_own_boxes(follow):
    frames, found = comings_and_goings()

    def detect(image):
        detections = next(found)
        return detections.boxes, detections.scores, detections.class_scores.argmax(axis=1)

    assert_the_cup_is_known_again(follow("Lasting ids", frames=frames, detect=detect))


def test_own_vectors(follow):
    frames, found = comings_and_goings()

    def detect(image):
        [box] = next(found).boxes
        return [box], [0.9], [colours(cut_out(image, box))]

    assert_the_cup_is_known_again(follow("Bring your own vectors", frames=frames, detect=detect))


def test_an_own_detector_beside_the_built_in(follow, weights):
    write_still("yard.mp4", photos.astronaut())
    assert follow("Add a detector", detect=lambda _: ([[360, 0, 470, 280]], [0.9])) == [
        "forklift person"
    ]


def test_an_own_embedder(follow):
    write_still("garden.mp4", photos.chelsea())
    Image.fromarray(photos.chelsea()[:, ::-1]).save("stray.jpg")
    assert follow("Add an embedder", describe=colours) == ["cat seen_before"]


def test_an_own_relation(follow):
    write_still(
        "room.mp4",
        np.hstack(
            [photos.chelsea(), np.full((300, 60, 3), 255, np.uint8), photos.coffee()[:300, 100:500]]
        ),
    )
    assert {"cat", "cup"} <= set(follow("Add a relation"))


def test_other_weights_and_a_score_for_one_class(follow):
    save_osnet(Path("models/osnet_x1_0.pth"), (64, 256, 384, 512))
    save_dinov2(Path("models/dinov2-base"), hidden_size=64, num_hidden_layers=3)
    write_still("hall.mp4", np.hstack([photos.astronaut()[:400], photos.coffee()]))
    follow("Use larger embedders")
    query = "SELECT DISTINCT label, space FROM views JOIN objects ON objects.id = object_id"
    spaces, config = dict(Memory("hall.db").sql(query)[1]), load_config("larger.yaml")
    for label in "person", "cup":
        assert spaces[label] == load_embedder(config.embedder_for(label), config.runtime).space
