import os

import pytest

from tests.support.paths import SHARED


def _shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"needs ../shared/{name}")
    return SHARED / name


@pytest.fixture(scope="session")
def data():
    """The folder of real video and ground truth."""
    return _shared("data")


@pytest.fixture(scope="session")
def weights():
    """The folder of test weights, which RESIGHT_WEIGHTS then names."""
    return _shared("weights")


def pytest_configure():
    # Test processes run side by side, and idle threads of torch or BLAS would spin on their cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if (SHARED / "weights").is_dir():
        os.environ.setdefault("RESIGHT_WEIGHTS", str(SHARED / "weights"))
