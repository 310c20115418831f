import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
import torch
import transformers
from safetensors.torch import save_file

from resight.configs import ResightError
from resight.configs.schema import EmbedderWeights, RuntimeConfig
from resight.models.catalogue import MODELS
from resight.models.detr.images import normalise
from resight.models.embedders import dinov2, load_embedder, osnet
from resight.models.embedders.base import CHUNK, find_dinov2
from resight.models.embedders.colour import Palette
from resight.models.embedders.people import OSNET, find_osnet
from resight.models.runtime.eager import EagerNetwork
from resight.models.weights import DamagedWeights, MissingWeights, read_tensors
from tests.support.checkpoints import save_dinov2, save_osnet

FAST = RuntimeConfig(device="cpu")
CAT, CUP = skimage.data.chelsea(), skimage.data.coffee()[:350, 120:480]
PERSON = skimage.data.astronaut()[:, 30:360]

loaded = cache(lambda name: load_embedder(name, FAST))


@pytest.fixture(params=["dinov2", "osnet", "stripes"])
def embedder(request):
    if request.param == "osnet":
        request.getfixturevalue("weights")
    return loaded(request.param)


def rank_one(embedder, pairs):
    """The share of second pictures whose nearest first picture is their own pair's."""
    vectors = embedder.embed([cv2.imread(str(p))[..., ::-1] for pair in pairs for p in pair])
    vectors -= vectors.mean(0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.mean((vectors[1::2] @ vectors[::2].T).argmax(1) == np.arange(len(pairs)))


def first_and_last(folders):
    return [(min(folder.iterdir()), max(folder.iterdir())) for folder in folders]


@torch.inference_mode()
def test_dinov2_matches_transformers():
    reference = transformers.Dinov2Model.from_pretrained(
        find_dinov2().parent, attn_implementation="eager"
    )
    network = dinov2.load(find_dinov2())
    pixels = torch.tensor(np.stack([cv2.resize(image, (84, 126)) for image in (CAT, CUP)]))

    expected = reference(normalise(pixels), output_attentions=True)
    tokens = network(pixels)

    torch.testing.assert_close(
        network.norm(tokens[-1]), expected.last_hidden_state, atol=1e-3, rtol=0
    )
    gaze = expected.attentions[10][:, :, 0, 1:]
    torch.testing.assert_close(
        network.class_attention(tokens, 11), gaze / gaze.sum(2, keepdim=True), atol=1e-4, rtol=0
    )


def test_any_crop_gives_a_unit_vector(embedder):
    blanks = [np.full((40, 20, 3), level, np.uint8) for level in (0, 255)]
    vectors = embedder.embed([CAT, CAT[:1, :1], CAT[:, :2], CAT[::-1, ::-1, ::-1], *blanks])
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert embedder.embed([]).shape == (0, vectors.shape[1])


def test_a_vector_does_not_depend_on_its_batch(embedder):
    together = embedder.embed([CUP, *[PERSON // 3] * CHUNK, CAT])
    alone = [embedder.embed([crop])[0] for crop in (CUP, CAT)]
    np.testing.assert_allclose(together[[0, -1]], alone, atol=1e-6)


def test_plain_torch_agrees_with_the_compiled_network(embedder, monkeypatch):
    monkeypatch.setattr(
        "resight.models.embedders.base.load_network",
        lambda blueprint, _: EagerNetwork(blueprint, "cpu"),
    )
    eager = load_embedder(embedder.name, FAST)
    assert eager.space == embedder.space
    crops = [CAT, CUP, PERSON]
    assert (eager.embed(crops) * embedder.embed(crops)).sum(1).min() > 0.998


@pytest.mark.parametrize("name", ["dinov2", "stripes"])
def test_dim_light_changes_little(name):
    bright, dim, other = loaded(name).embed([PERSON, PERSON // 3, CAT])
    assert bright @ dim > 0.99 > 0.9 > bright @ other


def test_a_thing_counts_for_more_than_its_background():
    def staged(thing, background):
        scene = cv2.resize(np.dstack([background] * 3), (200, 200))
        scene[40:160, 40:160] = cv2.resize(thing, (120, 120))
        return scene

    grass, bricks = skimage.data.grass(), skimage.data.brick()
    cup, moved, cat = loaded("dinov2").embed(
        [staged(CUP, grass), staged(CUP, bricks), staged(CAT, grass)]
    )
    assert cup @ moved > 0.8 > 0.6 > cup @ cat


def test_things_are_recognised_in_other_photographs(data):
    pairs = first_and_last(sorted((data / "instances/dreambooth").glob("*/*")))
    assert rank_one(loaded("dinov2"), pairs) >= 0.9


@pytest.mark.parametrize(("name", "least"), [("osnet", 0.5), ("stripes", 0.25)])
def test_people_are_recognised_by_another_camera(data, weights, name, least):
    pairs = first_and_last(sorted((data / "instances/market1501").iterdir())[:30])
    assert rank_one(loaded(name), pairs) >= least


def test_a_pixel_is_shared_between_the_bins_around_it():
    palette = Palette(2, (0, 100), 3, (-40, 40), grey_radius=8, power=1)
    grey_and_red = np.float32([[119, 119, 119], [255, 0, 0]])  # L* is 50 and 53
    expected = np.zeros((2, 3, 3))
    expected[:, 1, 1], expected[:, 2, 2] = (1.5, 1.5), (0.47, 0.53)
    counts = palette.histograms(grey_and_red, np.float32([3, 1]))
    np.testing.assert_allclose(counts, expected.ravel(), atol=0.03)


def test_a_compiled_embedder_starts_without_torch():
    loaded("dinov2").embed([CAT])
    script = f"""
import sys, numpy
from resight.configs.schema import RuntimeConfig
from resight.models.embedders import load_embedder
load_embedder("dinov2", {FAST!r}).embed([numpy.zeros((8, 8, 3), "uint8")])
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """RESIGHT_WEIGHTS, with no cache and no network behind it."""
    monkeypatch.setenv("RESIGHT_WEIGHTS", str(tmp_path))
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return tmp_path


def test_missing_osnet_says_which_file_to_put_where(empty_folder):
    with pytest.raises(MissingWeights) as error:
        load_embedder("osnet", FAST)
    assert str(empty_folder / OSNET) in str(error.value)


def test_osnet_is_found_under_its_publishers_name(weights, empty_folder):
    file = shutil.copy(weights / OSNET, empty_folder / Path(MODELS[OSNET].source).name)
    assert find_osnet() == file


def test_another_osnet_checkpoint_has_its_own_space(weights, empty_folder):
    shutil.copy(weights / OSNET, empty_folder)
    space = load_embedder("osnet", FAST).space
    torch.save(
        {**read_tensors(weights / OSNET), "fc.0.bias": torch.ones(512)}, empty_folder / OSNET
    )
    assert load_embedder("osnet", FAST).space != space


def test_an_incomplete_osnet_is_refused(weights, empty_folder):
    tensors = read_tensors(weights / OSNET)
    del tensors["conv5.conv.weight"]
    torch.save(tensors, empty_folder / OSNET)
    with pytest.raises(DamagedWeights, match=r"missing.*conv5"):
        load_embedder("osnet", FAST).embed([PERSON])


@torch.inference_mode()
@pytest.mark.parametrize("gated", [False, True])
def test_any_size_of_dinov2_matches_transformers(tmp_path, gated):
    reference = save_dinov2(tmp_path, hidden_size=128, num_hidden_layers=3, use_swiglu_ffn=gated)
    network = dinov2.load(find_dinov2(str(tmp_path)))
    pixels = torch.tensor(cv2.resize(CAT, (84, 126))[None])
    expected = reference(normalise(pixels)).last_hidden_state
    torch.testing.assert_close(network.norm(network(pixels)[-1]), expected, atol=1e-3, rtol=0)


def test_stripes_take_another_dinov2(tmp_path):
    save_dinov2(tmp_path, hidden_size=128, num_hidden_layers=2)
    embedder = load_embedder(EmbedderWeights(name="stripes", weights=str(tmp_path)), FAST)
    assert embedder.embed([PERSON]).shape == (1, 984)
    assert embedder.space != loaded("stripes").space


@pytest.mark.parametrize(
    ("channels", "parameters"),
    [((32, 128, 192, 256), 630_034), ((64, 256, 384, 512), 2_169_508)],
)
def test_wider_osnets_have_the_sizes_of_the_published_ones(tmp_path, channels, parameters):
    save_osnet(tmp_path / "osnet.pth", channels)
    network = osnet.load(tmp_path / "osnet.pth")
    assert sum(tensor.numel() for tensor in network.parameters()) == parameters


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"weights": "{folder}"}, "is no DINOv2"),
        ({"weights": "{folder}", "name": "osnet"}, "is a folder"),
        ({"weights": "{folder}/model.safetensors"}, "tensors of an OSNet"),
        ({"weights": "{folder}/absent.pth"}, "no weights at"),
    ],
)
def test_weights_of_another_model_are_refused(tmp_path, given, message):
    (tmp_path / "config.json").write_text('{"model_type": "dinov2_with_registers"}')
    save_file({"tokens": torch.ones(1)}, tmp_path / "model.safetensors")
    choice = EmbedderWeights(**given | {"weights": given["weights"].format(folder=tmp_path)})
    with pytest.raises(ResightError, match=message):
        load_embedder(choice, FAST).embed([PERSON])
