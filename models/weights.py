"""Finding weights, and loading them strictly. Importing this module does not import torch.

folder = find("facebook/dinov2-small")         # holds CONFIG and TENSORS
file = find("palm_detection_full.tflite")      # a file of the catalogue, or any path
load_strictly(network, read_tensors(folder / TENSORS), folder / TENSORS)
"""

import json
import os
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resight.common.errors import ResightError
from resight.models import download
from resight.models.cache import content_hash, short_hash
from resight.models.catalogue import MODELS

if TYPE_CHECKING:
    from torch import Tensor, nn

CONFIG = "config.json"
TENSORS = "model.safetensors"
PREPROCESSOR = "preprocessor_config.json"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIXES = (".tflite", ".pt", ".pth", ".bin", ".safetensors")


class MissingWeights(ResightError):
    """The weights are not on this machine, and could not be fetched."""


class DamagedWeights(ResightError):
    """A file is there, but is not the weights that it should be."""

    def __init__(self, file: Path, problem: str) -> None:
        super().__init__(file.resolve(), problem)  # the hub's cache holds links

    def __str__(self) -> str:
        file, problem = self.args
        return f"{file} {problem}: put a good copy there, or delete it if it was downloaded"


def locate(name: str, files: Sequence[str] = (CONFIG, TENSORS)) -> Path | None:
    """Return where the weights already are, if anywhere. This never opens a connection.

    `name` is a path, a file of the catalogue or a hub name; a folder must hold `files`. A name
    that is no path is looked for in RESIGHT_WEIGHTS, and then among earlier downloads.
    """
    places = [Path(name).expanduser()]
    if folder := _users_folder():
        # Only the catalogue's models may go without their owner: fine-tunes often keep the name.
        places += [folder / name, *([folder / Path(name).name] if name in MODELS else [])]
    if place := next(filter(os.path.exists, places), None):
        if place.is_dir() and (absent := [f for f in files if not (place / f).is_file()]):
            raise MissingWeights(f"{place} has no {absent[0]}: put the model's {absent[0]} there")
        return place
    return download.cached_repository(name, files) if _is_hub_name(name) else download.cached(name)


def find(name: str, files: Sequence[str] = (CONFIG, TENSORS), optional: Sequence[str] = ()) -> Path:
    """Like `locate`, but download what is not here. Raise `MissingWeights` if that fails.

    A download also brings those of the `optional` files that the repository has.
    """
    if path := locate(name, files):
        return path
    folder = _users_folder() or Path("$RESIGHT_WEIGHTS")
    if (model := MODELS.get(name)) and model.url:
        try:
            return download.file(model)
        except download.DownloadError as error:
            raise MissingWeights(
                f"cannot fetch {name} ({error}): save {download.address(model)} as {folder / name}"
            ) from error
    if _is_hub_name(name):
        try:
            return download.repository(name, files, optional)
        except download.DownloadError as error:
            raise MissingWeights(
                f"{name} is no folder here and cannot be fetched ({error}): put "
                f"{' and '.join(files)} from https://huggingface.co/{name} in {folder / name}"
            ) from error
    raise MissingWeights(
        f"there are no weights at {name}: give a folder, a file, or a hub name like owner/model"
    )


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Report any failure to parse `file` as damage. Parsers raise errors of every kind."""
    try:
        yield
    except ResightError:
        raise
    except Exception as error:
        raise DamagedWeights(file, f"cannot be read ({type(error).__name__})") from error


def read_config(folder: Path) -> dict[str, Any]:
    with reading(folder / CONFIG):
        return {**json.loads((folder / CONFIG).read_bytes())}


def read_labels(folder: Path) -> list[str]:
    """Return the name of each class, by index. transformers leaves out its default pair."""
    names = read_config(folder).get("id2label", {"0": "LABEL_0", "1": "LABEL_1"})
    with reading(folder / CONFIG):
        return [str(names[index]) for index in sorted(names, key=int)]


def fingerprint(folder: Path) -> str:
    """Name a folder's config and tensors by their content."""
    with reading(folder / TENSORS):
        return short_hash(content_hash(folder / CONFIG), content_hash(folder / TENSORS))


def read_tensors(file: Path) -> dict[str, Tensor]:
    """Read a safetensors file, or a torch state dict without running any code in it."""
    import torch
    from safetensors.torch import load_file

    from resight.models.legacy_checkpoint import read_legacy_checkpoint

    with reading(file):
        if file.suffix == ".safetensors":
            return load_file(file)
        if not zipfile.is_zipfile(file):
            return read_legacy_checkpoint(file)
        return {**torch.load(file, map_location="cpu", weights_only=True)}


def renamed(tensors: Mapping[str, Tensor], rules: Mapping[str, str]) -> dict[str, Tensor]:
    """Apply each rule, a pattern and its replacement as for `re.sub`, to every name in turn."""
    names = list(tensors)
    for pattern, replacement in rules.items():
        names = [re.sub(pattern, replacement, name) for name in names]
    return dict(zip(names, tensors.values(), strict=True))


def load_strictly(network: nn.Module, tensors: Mapping[str, Tensor], file: Path) -> None:
    """Fill `network` from the `tensors` of `file`; a missing, unused or odd one is an error."""
    given, wanted = _learned(tensors), _learned(network.state_dict())
    shared = given.keys() & wanted.keys()
    faults = {
        "missing": wanted.keys() - shared,
        "unused": given.keys() - shared,
        "misshapen": {name for name in shared if given[name].shape != wanted[name].shape},
        "non-finite": {name for name in shared if not given[name].isfinite().all()},
    }
    for fault, names in faults.items():
        if names:
            raise DamagedWeights(file, f"has {len(names)} {fault} tensor(s), such as {min(names)}")
    network.load_state_dict(given)


def _learned(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Leave out batch norm's step counters, which inference never reads."""
    return {k: tensor for k, tensor in tensors.items() if not k.endswith("num_batches_tracked")}


def _is_hub_name(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(name)) and not name.endswith(_FILE_SUFFIXES)


def _users_folder() -> Path | None:
    folder = os.environ.get("RESIGHT_WEIGHTS")
    return Path(folder).expanduser() if folder else None
