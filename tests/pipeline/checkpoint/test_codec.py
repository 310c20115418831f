import shutil
import subprocess
import sys
from collections import OrderedDict, deque
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from resight.pipeline.checkpoint.codec import Codec
from resight.pipeline.checkpoint.records import CHECKPOINT
from tests.support.paths import ROOT


class Point(NamedTuple):
    x: float
    y: float


@dataclass(eq=False)
class Node:
    value: Point | None = None
    links: list[Node] = field(default_factory=list)


NODES = Codec(Node, version=1)


def again(node):
    return NODES.load(NODES.dump(node))


@pytest.mark.parametrize(
    "value",
    [
        *(0, 0.0, -np.inf, 2**62, True, None, "컵", b"\xff", (), [], {}),
        *(np.float32(0.1), np.float64(0.1), np.int64(3), np.bool_(True)),
        *(Point(1, 2.5), ([1], (2,)), {3}, {Point(0, 0): "origin"}, deque([1, 2], maxlen=2)),
        OrderedDict(b=1, a=2),
        np.arange(6, dtype=np.float32).reshape(2, 3),
        np.empty((7, 0, 4)),
    ],
    ids=repr,
)
def test_a_value_comes_back_with_its_very_type(value):
    loaded = again(Node(value)).value
    assert (type(loaded), repr(loaded)) == (type(value), repr(value))


def test_orders_are_kept_and_arrays_can_be_written_to():
    recent = OrderedDict(a=1, b=2)
    recent.move_to_end("a")
    array, recent = again(Node([np.ones((3, 2)).T, recent])).value
    assert array.flags.f_contiguous and array.flags.writeable
    assert list(recent) == ["b", "a"]


def test_shared_records_stay_shared_in_a_ring_of_any_length():
    ring = [Node(Point(n, 0)) for n in range(20_000)]
    for node, following in zip(ring, [*ring[1:], ring[0]], strict=True):
        node.links = [following, following]
    node = first = again(ring[0])
    for n in range(len(ring)):
        assert node.value.x == n and node.links[0] is node.links[1]
        node = node.links[0]
    assert node is first


def test_only_declared_fields_and_types_are_saved():
    node = Node()
    node.cache = "recomputed"
    assert not hasattr(again(node), "cache")
    with pytest.raises(TypeError, match=r"no field under Node declares a \w*Path"):
        NODES.dump(Node(Path()))


def test_other_fields_or_another_version_load_nothing():
    old, same, renamed = (make_dataclass("State", [(name, int)]) for name in "aab")
    saved = Codec(old, 1).dump(old(7))
    assert Codec(same, 1).load(saved) == same(7)
    assert Codec(renamed, 1).load(saved) is None
    assert Codec(same, 2).load(saved) is None


def test_editing_the_code_keeps_saved_runs(tmp_path):
    for folder in "common", "configs", "memory", "models", "pipeline":
        shutil.copytree(ROOT / folder, tmp_path / "resight" / folder)
    with (tmp_path / "resight/pipeline/tracking/tracker.py").open("a") as file:
        file.write("# A comment.\n")
    (tmp_path / "resight/__init__.py").touch()
    script = (
        "from resight.pipeline.checkpoint import records;"
        "print(records.__file__, records.CHECKPOINT.dump(None).hex())"
    )
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    file, saved = said.rsplit(maxsplit=1)
    assert Path(file).is_relative_to(tmp_path.resolve())
    assert CHECKPOINT.is_intact(bytes.fromhex(saved))
