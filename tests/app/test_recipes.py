"""The blocks of docs/recipes.md, run as they stand."""

import re
import shlex
from pathlib import Path

import pytest
from skimage import data as photos

from resight.app import cli
from tests.support.footage import excerpt
from tests.support.paths import ROOT
from tests.support.scenes import Prop, shoot

RECIPES = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]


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


def test_an_own_detector(follow):
    cup, cat = photos.coffee()[10:390, 70:490], photos.chelsea()[:, 30:400]
    acts = [Prop(cup, 50)], [Prop(cat, 250, label="cat")], [Prop(cup, 400, height=150)]
    shots = [shoot(props) for props in acts for _ in range(20)]
    found = (detections for _, detections in shots)

    def detect(image):
        detections = next(found)
        return detections.boxes, detections.scores, detections.class_scores.argmax(axis=1)

    frames = ((n / 5, image) for n, (image, _) in enumerate(shots))
    lines = follow("Lasting ids", frames=frames, detect=detect)
    said = {time: (thing, verdict) for time, thing, verdict, *_ in map(str.split, lines)}
    assert [said[time] for time in ("3.8", "7.8", "11.8")] == [
        ("1", "new"),
        ("2", "new"),
        ("1", "seen_before"),
    ]
