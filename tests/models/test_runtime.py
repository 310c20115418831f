import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import torch
from torch import nn

from resight.common.errors import ResightError
from resight.configs.schema import RuntimeConfig
from resight.models.cache import cache_folder
from resight.models.detr.network import Detr
from resight.models.resnet import ResNet
from resight.models.runtime import Blueprint, choose_device, cores, load_network
from resight.models.runtime.conversion import source_files
from resight.models.runtime.eager import EagerNetwork
from resight.models.runtime.quantisation import round_balanced

CPU = RuntimeConfig(device="cpu")
IMAGES = np.random.default_rng(0).random((5, 3, 16, 24), dtype=np.float32)
SHORTCUTS = {"bfloat16": True, "int8": {"convolution": (0.0, 1.0)}}


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.convolution = nn.Conv2d(3, 16, 3)

    def forward(self, images):
        features = self.convolution(images).relu()
        return features, features.mean((2, 3))


class Builder:
    calls = 0

    def __call__(self):
        self.calls += 1
        return Small()


@pytest.fixture
def blueprint(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path))
    return Blueprint("Small", "key", Builder())


def assert_right(network, images=IMAGES, tolerance=1e-5):
    expected = Small()(torch.tensor(images.copy()))
    for output, truth in zip(network(images), expected, strict=True):
        assert output.dtype == np.float32
        np.testing.assert_allclose(output, truth.detach(), atol=tolerance)


def test_the_compiled_network_matches_torch(blueprint):
    network = load_network(blueprint, CPU)
    assert network.precision == "float32"
    assert_right(network)
    assert_right(network, IMAGES[:, ::-1])


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_the_plain_torch_path_matches_torch(blueprint, device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"needs a {device} device")
    assert_right(EagerNetwork(blueprint, device), IMAGES[:, ::-1], tolerance=1e-3)


@pytest.mark.parametrize("count", [1, 5, 11])
def test_half_precision_in_torch_takes_batches_of_any_length(blueprint, count):
    images = np.random.default_rng(1).random((count, 3, 16, 24), dtype=np.float32)
    assert EagerNetwork(blueprint, "cpu", shortcuts=True).precision == "float32"
    network = EagerNetwork(replace(blueprint, bfloat16=True), "cpu", shortcuts=True)
    assert network.precision == "float16"
    with torch.compiler.set_stance("force_eager"):  # compiling for a CPU takes a minute
        assert_right(network, images, tolerance=5e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a cuda device")
@pytest.mark.parametrize(("wanted", "precision"), [("auto", "float16"), ("float32", "float32")])
def test_cuda_takes_shortcuts_unless_told_not_to(blueprint, wanted, precision):
    runtime = RuntimeConfig(device="cuda", precision=wanted)
    network = load_network(replace(blueprint, bfloat16=True), runtime)
    assert network.precision == precision
    assert_right(network, tolerance=5e-3)


def test_both_paths_return_a_lone_output_in_a_tuple(blueprint):
    blueprint = replace(blueprint, build=nn.ReLU)
    for network in (load_network(blueprint, CPU), EagerNetwork(blueprint, "cpu")):
        [output] = network(IMAGES)
        np.testing.assert_array_equal(output, IMAGES)


def test_shortcuts_stay_close_and_float32_turns_them_off(blueprint):
    blueprint = replace(blueprint, **SHORTCUTS)
    assert_right(load_network(blueprint, CPU), tolerance=0.03)
    assert_right(load_network(blueprint, RuntimeConfig(device="cpu", precision="float32")))


def test_a_result_depends_on_neither_its_batch_nor_other_threads(blueprint):
    network = load_network(replace(blueprint, **SHORTCUTS), CPU)
    with ThreadPoolExecutor(4) as pool:
        singly = list(pool.map(lambda image: network(image[None])[0], [*IMAGES] * 10))
    np.testing.assert_array_equal(np.concatenate(singly), np.concatenate([network(IMAGES)[0]] * 10))
    assert blueprint.build.calls == 1


def test_a_network_is_converted_once_for_each_key(blueprint, capsys):
    for key in ("one", "one", "two"):
        assert_right(load_network(replace(blueprint, key=key), CPU))
    assert blueprint.build.calls == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("Compiling Small")) == ("", 2)


@pytest.mark.parametrize(("any_size", "conversions"), [(True, 1), (False, 2)])
def test_a_new_shape_is_converted_only_if_need_be(blueprint, any_size, conversions):
    network = load_network(replace(blueprint, any_size=any_size), CPU)
    assert_right(network)
    assert_right(network, IMAGES[:, :, :9, :11])
    assert blueprint.build.calls == conversions


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("graph.xml", "<net"),
        ("graph.bin", "cut short"),
        ("hashes.json", '[{}, {"runtime/conversion.py": "the hash of older code"}]'),
    ],
)
def test_a_damaged_or_stale_entry_is_rebuilt(blueprint, file, content):
    load_network(blueprint, CPU)(IMAGES)
    next(cache_folder("graphs").glob(f"*/{file}")).write_text(content)
    assert_right(load_network(blueprint, CPU))
    assert blueprint.build.calls == 2


def test_editing_a_function_that_a_network_imports_would_make_its_graph_stale():
    detr = Detr(ResNet(False, (1, 1, 1, 1)), 1, 1, 8, encoder=[], decoder=[])
    watched = {file.name for file in source_files(detr)}
    assert {"network.py", "resnet.py", "positions.py", "quantisation.py"} <= watched


def test_rounding_errors_cancel_in_each_kernel_and_channel():
    kernels = 30 * torch.randn(8, 64, 9, generator=torch.Generator().manual_seed(0))
    rounded = round_balanced(kernels)
    errors = rounded - kernels
    assert torch.equal(rounded, rounded.round())
    assert errors.abs().max() < 1
    assert errors.sum(2).abs().max() < 1
    assert errors.sum((1, 2)).abs().max() <= 0.5


@pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 is for x86")
def test_weights_give_up_a_bit_on_a_processor_that_would_clip_them():
    program = "from resight.models.runtime import processor; print(processor.int8_peak())"
    without_vnni = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output([sys.executable, "-c", program], env=without_vnni) == b"64\n"


def test_an_absent_device_is_refused():
    absent = "cuda" if sys.platform == "darwin" else "mps"
    with pytest.raises(ResightError, match=r"runtime\.device"):
        choose_device(absent)


def test_a_limit_on_cores_reaches_openvino_and_opencv(blueprint, monkeypatch):
    monkeypatch.setattr(cores, "_limit", None)  # so that it is restored
    monkeypatch.setattr(cv2, "setNumThreads", opencv_limit := Mock())
    cores.limit_cores(1)
    network = load_network(blueprint, CPU)
    assert_right(network)
    compiled = network._compiled((("float32", (1, *IMAGES.shape[1:])),))
    assert (network.batch_size, compiled.get_property("INFERENCE_NUM_THREADS")) == (1, 1)
    opencv_limit.assert_called_once_with(1)


FIRST_CALLS = """
import builtins, threading, time
import numpy as np
from resight.configs.schema import RuntimeConfig
from resight.models.runtime import Blueprint, load_network

def slow_import(name, *arguments, real=builtins.__import__, **options):
    if name == "numpy":
        time.sleep(0.2)  # lets the other thread in while OpenVINO looks numpy up
    return real(name, *arguments, **options)

network = load_network(Blueprint("Small", "key", None), RuntimeConfig(device="cpu"))
builtins.__import__ = slow_import
for _ in range(2):
    threading.Thread(target=network, args=[np.ones((1, 3, 16, 24), "f")]).start()
"""


def test_two_threads_may_make_the_first_calls_of_a_warm_start(blueprint):
    load_network(blueprint, CPU)(IMAGES)
    run = subprocess.run([sys.executable, "-c", FIRST_CALLS], capture_output=True, timeout=30)
    assert (run.returncode, run.stderr) == (0, b"")


WATCHED_RUN = """
import sys

def refuse_connections(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        print(event, flush=True)
        raise OSError

sys.addaudithook(refuse_connections)

import numpy as np
from resight.configs.schema import RuntimeConfig
from resight.models.runtime import Blueprint, load_network

def build():
    import torch
    return torch.nn.Linear(2, 2)

load_network(Blueprint("Linear", "key", build), RuntimeConfig(device="cpu"))(np.ones((1, 2), "f"))
print([name for name in ("torch", "openvino_telemetry") if name in sys.modules])
"""


def test_nothing_is_reported_and_a_warm_start_needs_no_torch(blueprint, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    # OpenVINO keeps quiet by itself under CI, which would hide a failure.
    environment = {**os.environ, "HOME": str(home), "LOCALAPPDATA": str(home), "CI": ""}
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", WATCHED_RUN], env=environment, text=True)
        for _ in range(2)
    )
    assert (cold, warm) == ("['torch']\n", "[]\n")
    assert not list(home.iterdir())
