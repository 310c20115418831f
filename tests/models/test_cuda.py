"""The networks on a real card, against their float32 results on the CPU."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skimage.data
import torch

from resight.common.errors import ResightError
from resight.configs.schema import DetectorConfig, RuntimeConfig
from resight.models.blazepalm.detector import blueprint as palm_blueprint
from resight.models.detectors import load_detector
from resight.models.embedders import load_embedder
from resight.models.runtime import Blueprint, choose_device, load_network
from tests.support.checkpoints import save_deformable, save_detr

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a cuda device")

CPU = RuntimeConfig(device="cpu", precision="float32")
EXACT = RuntimeConfig(device="cuda", precision="float32")
FAST = RuntimeConfig(device="cuda")
PICTURES = [
    picture[:192, 120:376]
    for picture in (skimage.data.coffee(), skimage.data.chelsea(), skimage.data.astronaut())
]
PIXELS = np.stack(PICTURES)

HALF_PRECISION_LINEAR = """
import numpy as np, torch
from resight.configs.schema import RuntimeConfig
from resight.models.runtime import Blueprint, load_network

build = lambda: torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.GELU())
network = load_network(Blueprint("Linear", "key", build, bfloat16=True), RuntimeConfig())
print(type(network).__name__, network(np.ones((3, 2), "f"))[0].shape)
"""


def run_with(tmp_path, **environment):
    """Run a network on `auto` in a new process, with no compiled code at hand."""
    caches = dict.fromkeys(["TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"], str(tmp_path))
    return subprocess.run(
        [sys.executable, "-c", HALF_PRECISION_LINEAR],
        env=os.environ | caches | environment,
        capture_output=True,
        text=True,
    )


def test_auto_takes_the_card():
    assert choose_device("auto") == "cuda"


@pytest.mark.parametrize(("runtime", "tolerance"), [(EXACT, 1e-4), (FAST, 2e-2)])
@pytest.mark.parametrize("save", [save_detr, save_deformable])
def test_a_detector_agrees_with_the_cpu(tmp_path, save, runtime, tolerance):
    save(tmp_path)
    config = DetectorConfig(weights=str(tmp_path))
    found, expected = (load_detector(config, each).network(PIXELS) for each in (runtime, CPU))
    for output, truth in zip(found[:2], expected[:2], strict=True):  # scores and boxes
        assert output.dtype == np.float32
        np.testing.assert_allclose(output, truth, atol=tolerance)


def test_blazepalm_agrees_with_the_cpu(weights):
    blueprint = palm_blueprint(weights / "palm_detection_full.tflite")
    found, expected = (load_network(blueprint, each)(PIXELS) for each in (FAST, CPU))
    for output, truth in zip(found, expected, strict=True):
        np.testing.assert_allclose(output, truth, atol=2e-3)


@pytest.mark.parametrize(("runtime", "distance"), [(EXACT, 1e-5), (FAST, 1e-3)])
@pytest.mark.parametrize("name", ["dinov2", "osnet", "stripes"])
def test_an_embedder_agrees_with_the_cpu(weights, name, runtime, distance):
    found, expected = (load_embedder(name, each).embed(PICTURES) for each in (runtime, CPU))
    assert 1 - (found * expected).sum(1).min() < distance


def test_a_detector_and_an_embedder_start_in_two_threads(tmp_path):
    torch.compiler.reset()
    save_detr(tmp_path)
    detector = load_detector(DetectorConfig(weights=str(tmp_path)), FAST)
    embedder = load_embedder("stripes", FAST)
    jobs = [lambda: detector.network(PIXELS)[1], lambda: embedder.embed(PICTURES)]
    with ThreadPoolExecutor(2) as pool:
        repeats = list(pool.map(lambda job: [job() for _ in range(50)], jobs))
    for job, results in zip(jobs, repeats, strict=True):
        np.testing.assert_array_equal(results, [job()] * len(results))


@pytest.mark.parametrize(("compiler", "warns"), [("no-such-compiler", False), ("false", True)])
def test_a_network_runs_without_a_working_c_compiler(tmp_path, compiler, warns):
    run = run_with(tmp_path, CC=compiler)
    assert run.stdout == "EagerNetwork (3, 2)\n"
    assert ("Linear runs uncompiled" in run.stderr) == warns
    assert "Traceback" not in run.stderr


def test_auto_passes_over_a_card_that_torch_has_no_kernels_for(tmp_path):
    # The first hides the compiled kernels from the driver, and the second forbids making others.
    run = run_with(tmp_path, CUDA_FORCE_PTX_JIT="1", CUDA_DISABLE_PTX_JIT="1")
    assert run.stdout == "CompiledNetwork (3, 2)\n"
    assert "running on the CPU" in run.stderr


def test_a_network_too_large_for_the_card_is_one_line():
    blueprint = Blueprint("Huge", "key", lambda: torch.nn.Upsample(size=(10**6, 10**6)))
    with pytest.raises(ResightError, match="out of memory"):
        load_network(blueprint, FAST)(np.ones((1, 1, 2, 2), np.float32))
