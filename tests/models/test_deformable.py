import json
import math
import re
from itertools import product

import numpy as np
import pytest
import skimage.data
import torch
import transformers
from safetensors.torch import load_file, save_file

from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models import weights
from resight.models.deformable.attention import DeformableAttention
from resight.models.deformable.checkpoint import load_deformable
from resight.models.deformable.config import DeformableConfig, StackConfig
from resight.models.deformable.network import DeformableDetr, DeformableOnPixels
from resight.models.deformable.pyramid import Pyramid
from resight.models.detectors import load_detector
from resight.models.detr.images import normalise, pad_to_batch
from resight.models.resnet import ResNet
from tests.support.checkpoints import LABELS, save_deformable

FAST = RuntimeConfig(device="cpu")
EXACT = RuntimeConfig(device="cpu", precision="float32")
CAT, COFFEE = skimage.data.chelsea(), skimage.data.coffee()
MIXED_BATCH = pad_to_batch([normalise(torch.tensor(x)) for x in (CAT[::3, ::3], COFFEE[::3, ::7])])
VARIANTS = {
    "plain": {},
    "single-scale": {"num_feature_levels": 1},
    "five-levels": {"num_feature_levels": 5},
    "box-refinement": {"with_box_refine": True},
    "two-stage": {"with_box_refine": True, "two_stage": True},
}


@torch.inference_mode()
def assert_matches(file, reference, tolerance=1e-4):
    images, mask = MIXED_BATCH
    for arguments in [(images, mask), (images[:1], None)]:
        expected = reference(*arguments)
        torch.testing.assert_close(
            tuple(load_deformable(file)(*arguments)[-1]),
            (expected.logits, expected.pred_boxes, expected.last_hidden_state),
            atol=tolerance,
            rtol=0,
        )


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_network_matches_transformers(tmp_path, variant):
    reference = save_deformable(tmp_path, **VARIANTS[variant])
    assert_matches(tmp_path / weights.TENSORS, reference)


def save_as_transformers_4(folder, **settings):
    """Its names, every copy of a shared head, a class head for each layer, and its config."""
    reference = save_deformable(folder, backbone_config=None, backbone="resnet18", **settings)
    if settings.get("with_box_refine") and not settings.get("two_stage"):
        reference.class_embed = torch.nn.ModuleList(
            torch.nn.Linear(reference.config.d_model, len(LABELS)) for _ in reference.class_embed
        )
    tensors = {}
    for name, tensor in reference.state_dict().items():
        name = name.replace("backbone.model", "backbone.conv_encoder.model")
        tensors[name.replace(".o_proj", ".out_proj").replace(".mlp.", ".")] = tensor
    (folder / weights.TENSORS).unlink()
    torch.save(tensors, folder / "pytorch_model.bin")
    old = {"backbone": "resnet18", "backbone_config": None, "use_timm_backbone": True}
    (folder / weights.CONFIG).write_text(json.dumps(weights.read_config(folder) | old))
    return reference


@pytest.mark.parametrize("variant", ["plain", "box-refinement", "two-stage"])
def test_checkpoints_of_transformers_4_load(tmp_path, variant):
    reference = save_as_transformers_4(tmp_path, **VARIANTS[variant])
    assert_matches(tmp_path / "pytorch_model.bin", reference)
    detector = load_detector(DetectorConfig(weights=str(tmp_path)), FAST)
    assert detector.query_space.startswith("deformable-")


def test_the_published_weights_match_transformers_and_find_the_cat():
    name = "SenseTime/deformable-detr"
    try:
        folder = weights.find(name)
    except weights.MissingWeights:
        pytest.skip(f"needs {name}")
    reference = transformers.DeformableDetrForObjectDetection.from_pretrained(folder)
    assert_matches(folder / weights.TENSORS, reference.eval(), tolerance=1e-3)

    detector = load_detector(DetectorConfig(weights=name), FAST)
    [found] = detector.detect([CAT])
    best = found.class_scores.max(0)
    assert found.labels[best.argmax()] == "cat"
    assert best.max() >= detector.min_score


@pytest.mark.parametrize(
    ("variant", "name", "fault"),
    [
        ("plain", "model.level_embed", "missing"),
        ("box-refinement", "model.decoder.bbox_embed.1.layers.0.bias", "missing"),
        ("two-stage", "model.decoder.class_embed.1.bias", "missing"),
        ("plain", "model.enc_output.bias", "unused"),
        ("plain", "class_embed.1.bias", "unused"),  # differs from the head that it should copy
    ],
)
def test_loading_is_strict(tmp_path, variant, name, fault):
    save_deformable(tmp_path, **VARIANTS[variant])
    file = tmp_path / weights.TENSORS
    tensors = {key: tensor.clone() for key, tensor in load_file(file).items()}
    if tensors.pop(name, None) is None:
        tensors[name] = torch.zeros(len(LABELS))
    save_file(tensors, file)
    with pytest.raises(weights.DamagedWeights, match=f"{re.escape(str(file))} .*{fault}"):
        load_deformable(file)


@pytest.mark.parametrize("variant", ["plain", "two-stage"])
def test_one_compiled_graph_matches_torch_at_any_size(tmp_path, monkeypatch, variant):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    save_deformable(tmp_path, **VARIANTS[variant])
    config = DetectorConfig(weights=str(tmp_path), size=96)
    detector, module = load_detector(config, EXACT), load_deformable(tmp_path / weights.TENSORS)

    for image in (CAT, COFFEE.swapaxes(0, 1)[:450]):
        pixels = detector.resize(image)[None]
        with torch.inference_mode():
            expected = DeformableOnPixels(module)(torch.tensor(pixels))
        for output, wanted in zip(detector.network(pixels), expected, strict=True):
            np.testing.assert_allclose(output, wanted, atol=1e-4)
    assert len(list(tmp_path.glob("cache/graphs/*/graph.xml"))) == 1

    [found] = detector.detect([COFFEE])
    assert found.labels == tuple(LABELS.values())
    assert found.scores.max() >= detector.min_score
    assert found.queries.shape == (len(found), module.config.width)


def test_the_fast_path_stays_near_float32_on_a_wide_image(tmp_path, monkeypatch):
    """Past 256 columns or 256 cells, an index held in bfloat16 would name the wrong cell."""
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    save_deformable(tmp_path)
    config = DetectorConfig(weights=str(tmp_path))
    pixels = np.tile(COFFEE[100:164], (1, 1, 4, 1))
    fast, exact = (load_detector(config, runtime).network(pixels) for runtime in (FAST, EXACT))
    np.testing.assert_allclose(fast[0], exact[0], atol=0.03)
    np.testing.assert_allclose(fast[1], exact[1], atol=0.02)


def plain_attention(attention, queries, references, cells, shapes):
    """Equation 3 of the paper for one image, with a tent weight on every cell of every level."""
    heads, points = attention.heads, attention.points
    offsets = attention.offsets(queries).view(len(queries), heads, len(shapes), points, 2)
    shares = attention.weights(queries).view(len(queries), heads, -1).softmax(-1)
    shares = shares.view(offsets.shape[:-1])
    maps = attention.value(cells).split([math.prod(shape) for shape in shapes])
    sums = queries.new_zeros(len(queries), heads, attention.head_width)
    for q, head, level, point in product(*map(range, shares.shape)):
        height, width = shapes[level]
        size = torch.tensor([width, height])
        unit = references[q, 2:] / (2 * points) if references.shape[1] == 4 else 1 / size.double()
        x, y = (references[q, :2] + offsets[q, head, level, point] * unit) * size - 0.5
        across = (1 - (x - torch.arange(width)).abs()).clamp(min=0)
        down = (1 - (y - torch.arange(height)).abs()).clamp(min=0)
        values = maps[level].view(height, width, heads, -1)[:, :, head]
        sample = torch.einsum("y,x,yxc->c", down.double(), across.double(), values)
        sums[q, head] += shares[q, head, level, point] * sample
    return attention.output(sums.flatten(1))


@pytest.mark.parametrize("coordinates", [2, 4])
def test_attention_and_its_gradients_follow_the_bilinear_formula(coordinates):
    torch.manual_seed(0)
    shapes = [(5, 7), (3, 4), (1, 2)]
    attention = DeformableAttention(width=8, heads=2, levels=3, points=2).double()
    for parameter in attention.parameters():
        torch.nn.init.normal_(parameter, std=0.7)  # many points fall on or beyond the edges
    inputs = [
        tensor.double().requires_grad_()
        for tensor in (torch.randn(2, 6, 8), torch.rand(2, 6, coordinates), torch.randn(2, 49, 8))
    ]
    pyramid = Pyramid([torch.ones(2, *shape, dtype=torch.bool) for shape in shapes])

    ours = attention(*inputs, pyramid)
    plain = torch.stack([plain_attention(attention, *x, shapes) for x in zip(*inputs, strict=True)])

    torch.testing.assert_close(ours, plain, atol=1e-5, rtol=1e-5)
    upstream, leaves = torch.randn_like(ours), [*inputs, *attention.parameters()]
    gradients = [torch.autograd.grad(output, leaves, upstream) for output in (ours, plain)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("two_stage", [False, True])
def test_a_small_new_network_learns(two_stage):
    torch.manual_seed(0)
    stack = StackConfig(layers=2, heads=2, points=2, hidden_width=32)
    config = DeformableConfig(1, 3, 64, 2, stack, stack, box_refinement=True, two_stage=two_stage)
    network = DeformableDetr(ResNet(False, (1, 1, 1, 1), stages=(2, 3)), config)
    trained = list(network.parameters())
    optimiser = torch.optim.Adam(trained, lr=1e-3)
    images, losses = normalise(torch.tensor(CAT[::6, ::6]))[None], []
    for _ in range(12):
        stages = network(images)
        loss = sum(((p.boxes - 0.3) ** 2).mean() + (p.logits**2).mean() / 100 for p in stages)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert len(stages) == stack.layers + two_stage
    assert all(parameter.grad.abs().sum() > 0 for parameter in trained)
    assert losses[-1] < 0.6 * losses[0]
