import json
import shlex

import pytest

from resight.app import cli
from resight.models.catalogue import MODELS

DETR, DINOV2 = "facebook/detr-resnet-50", "facebook/dinov2-small"
OSNET, PALMS = "osnet_x0_25_msmt17.pt", "palm_detection_full.tflite"


@pytest.fixture
def listed(capsys):
    def run(line):
        assert cli.main(["models", *shlex.split(line), "--format", "json"]) == 0
        return {model["name"]: model for model in json.loads(capsys.readouterr().out)}

    return run


def test_the_list_says_what_is_here(listed, tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_WEIGHTS", str(tmp_path))
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path))
    (tmp_path / PALMS).touch()
    models = listed("")
    assert list(models) == list(MODELS)
    assert all(model["licence"] and model["source"] for model in models.values())
    assert (models[PALMS]["path"], models[OSNET]["path"]) == (str(tmp_path / PALMS), None)


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("-c people", {DETR, OSNET}),
        ("-c tabletop", {DETR, PALMS, OSNET, DINOV2}),
        ("--set classes=cup", {DETR, DINOV2}),
        ("--set embedder=query --set detector.weights=own/model", {"own/model"}),
        ("DINOv2-small palm_detection_full", {DINOV2, PALMS}),
    ],
)
def test_choosing(listed, line, names):
    assert listed(line).keys() == names


def test_fetching_for_a_config_compiles(listed, weights, tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path))
    assert listed("-c hands --set embedder=query --fetch")[PALMS]["path"]
    assert list(tmp_path.glob("graphs/*/graph.xml"))


@pytest.mark.parametrize(
    ("line", "message"),
    [("dinov2-smal", "did you mean 'dinov2-small'"), ("dinov2-small -c people", "not both")],
)
def test_bad_input(capsys, line, message):
    assert cli.main(["models", *line.split()]) == 2
    assert message in capsys.readouterr().err
