"""The cache of networks converted to OpenVINO graphs."""

import json
import re
import shutil
import threading
from pathlib import Path

from filelock import FileLock

from resight.models.cache import (
    cache_folder,
    content_hash,
    sha256,
    short_hash,
    staged,
    writing_to_cache,
)
from resight.models.progress import working
from resight.models.runtime.blueprint import Blueprint, Rounding, Signature
from resight.models.runtime.processor import core
from resight.models.runtime.silent_openvino import ov

_GRAPH = "graph.xml"
_HASHES = "hashes.json"  # of the graph's files, and of the code that it was exported from
_MODELS = Path(__file__).parents[1]

_exporting = threading.Lock()  # torch's exporter is not safe across threads


def load_graph(blueprint: Blueprint, signature: Signature, int8: Rounding | None) -> ov.Model:
    """Return the network's graph, converting it if no sound and current one is in the cache."""
    inputs = [(kind, len(shape) if blueprint.any_size else shape) for kind, shape in signature]
    identity = short_hash(blueprint.key, inputs, int8, ov.get_version())
    entry = cache_folder("graphs") / re.sub(r"\W+", "-", f"{blueprint.name}-{identity}".lower())
    if graph := _read(entry):
        return graph
    with writing_to_cache():
        entry.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(entry.with_suffix(".lock")).acquire()
    with lock, _exporting:
        if graph := _read(entry):  # another process was converting it
            return graph
        with working(f"Compiling {blueprint.name} for this processor (once)"):
            _write(entry, blueprint, signature, int8)
        return core.read_model(entry / _GRAPH)


def _read(entry: Path) -> ov.Model | None:
    try:
        saved, sources = json.loads((entry / _HASHES).read_bytes())
        sound = all(content_hash(entry / file) == digest for file, digest in saved.items())
        current = all(sha256(_MODELS / file) == digest for file, digest in sources.items())
    except OSError, ValueError:  # absent or damaged
        return None
    return core.read_model(entry / _GRAPH) if sound and current else None


def _write(entry: Path, blueprint: Blueprint, signature: Signature, int8: Rounding | None) -> None:
    from resight.models.runtime.conversion import convert, source_files

    module = blueprint.build().eval()
    sources = {
        file.relative_to(_MODELS).as_posix(): sha256(file)
        for file in source_files(module)
        if file.is_relative_to(_MODELS)
    }
    if blueprint.example_shapes:
        kinds = (kind for kind, _ in signature)
        signature = tuple(zip(kinds, blueprint.example_shapes, strict=True))
    graph = convert(module, signature, blueprint.any_size, int8)
    with staged(entry) as draft:
        draft.mkdir()
        try:
            ov.save_model(graph, draft / _GRAPH, compress_to_fp16=False)
        except RuntimeError as error:
            raise OSError(None, "saving a network failed") from error
        saved = {file.name: sha256(file) for file in draft.iterdir()}
        (draft / _HASHES).write_text(json.dumps([saved, sources]))
        shutil.rmtree(entry, ignore_errors=True)
