import shutil

import pytest

from resight.memory import Memory
from tests.support.memories import kitchen


@pytest.fixture(scope="session")
def kitchen_file(tmp_path_factory):
    return kitchen(tmp_path_factory.mktemp("kitchen") / "kitchen.db")


@pytest.fixture
def memory(kitchen_file, tmp_path):
    """A copy of `memories.kitchen` to ask and to change."""
    return Memory(shutil.copy(kitchen_file, tmp_path))
