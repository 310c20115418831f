"""Choosing a device, and sharing it between threads, with the CPU standing in for a GPU."""

import shutil
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch import nn

from resight.common.errors import ResightError
from resight.models.runtime import Blueprint, choose_device, devices, eager, torch_compiler
from resight.models.runtime.eager import EagerNetwork

ONES = np.ones((3, 2), np.float32)
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def card(monkeypatch):
    """A card that torch can see. Returns its convolution."""
    monkeypatch.setattr(devices, "_has_cuda_driver", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(shape))
    monkeypatch.setattr(torch, "conv2d", convolution := Mock(wraps=torch.conv2d))
    choose_device.cache_clear()
    yield convolution
    choose_device.cache_clear()


def test_a_working_card_is_taken(card):
    assert choose_device("auto") == choose_device("cuda") == "cuda"


def test_a_card_without_kernels_is_passed_over_or_refused(card, caplog):
    card.side_effect = RuntimeError(f"{NO_KERNEL}\nFor debugging consider...")
    assert choose_device("auto") == choose_device("auto") == "cpu"
    assert [message.endswith(NO_KERNEL) for message in caplog.messages] == [True]
    with pytest.raises(ResightError, match=rf"\({NO_KERNEL}\): set runtime.device to auto or cpu"):
        choose_device("cuda")


def test_mps_is_taken_only_by_name(card, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (choose_device("auto"), choose_device("mps")) == ("cpu", "mps")
    assert not caplog.messages


def test_a_device_that_lacks_an_operation_is_one_line():
    network = EagerNetwork(Blueprint("ReLU", "key", nn.ReLU), "cpu")
    network._device = "mps"  # which either is absent, or fails on float64
    with pytest.raises(ResightError, match=r"^a network failed on mps \(.+\): set runtime.device"):
        network(ONES.astype(np.float64))


def test_no_two_threads_are_in_torch_at_once(monkeypatch):
    """Even for two networks, and from building a module to fetching its outputs."""
    inside, counts = [], []

    def slowed(function):
        def wrapper(*arguments):
            inside.append(None)
            time.sleep(0.002)
            counts.append(len(inside))
            inside.pop()
            return function(*arguments)

        return wrapper

    steps = (nn.Module, "to"), (torch, "from_numpy"), (nn.ReLU, "forward"), (torch.Tensor, "cpu")
    for owner, name in (*steps, (torch, "clear_autocast_cache")):
        monkeypatch.setattr(owner, name, slowed(getattr(owner, name)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: EagerNetwork(Blueprint("", "", nn.ReLU), "cpu")(ONES), range(8)))
    assert counts == [1] * 8 * 5


@pytest.mark.parametrize("absent", [None, "triton", "gcc", "Python.h"])
def test_compiling_needs_triton_a_c_compiler_and_the_header(tmp_path, monkeypatch, absent):
    for name in {"triton", "gcc", "Python.h"} - {absent}:
        (tmp_path / name).touch()
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(torch_compiler, "find_spec", lambda name: (tmp_path / name).exists())
    monkeypatch.setattr(shutil, "which", lambda name: (tmp_path / name).exists())
    monkeypatch.setattr(sysconfig, "get_path", lambda _: tmp_path)
    assert torch_compiler.can_compile() == (absent is None)


def test_a_network_that_fails_to_compile_runs_as_it_is(monkeypatch, caplog):
    compiled = Mock(side_effect=OSError("the C compiler failed"))
    monkeypatch.setattr(eager, "can_compile", lambda: True)
    monkeypatch.setattr(torch, "compile", lambda module, dynamic: compiled)
    network = EagerNetwork(Blueprint("ReLU", "key", nn.ReLU, bfloat16=True), "cpu", shortcuts=True)
    for _ in range(2):
        np.testing.assert_array_equal(network(ONES)[0], ONES)
    assert compiled.call_count == 1
    assert caplog.messages == ["ReLU runs uncompiled: the C compiler failed"]
