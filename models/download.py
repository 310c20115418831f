"""Downloads of weights: the only place where resight's models open a connection."""

from collections.abc import Iterator, Sequence
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import huggingface_hub as hub
from huggingface_hub import constants as hub_settings
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from resight.common.errors import first_sentence
from resight.models.cache import cache_folder, sha256, staged
from resight.models.catalogue import HUB, MODELS, Model
from resight.models.progress import working

TIMEOUT_SECONDS = 10
CHUNK_BYTES = 1 << 20


class DownloadError(Exception):
    """The message is the reason, in a few words."""


def address(model: Model) -> str:
    """Where the model is fetched from, which for Hugging Face is any mirror in HF_ENDPOINT."""
    path = model.source.removeprefix(HUB)
    return model.source if path == model.source else hub_settings.ENDPOINT + path


def cached(name: str) -> Path | None:
    """Return an earlier download of a file of the catalogue."""
    path = cache_folder("weights") / name
    return path if name in MODELS and path.is_file() else None


def file(model: Model) -> Path:
    """Download a file of the catalogue, and keep it only if its hash is right."""
    _check_online()
    target = cache_folder("weights") / model.name
    with staged(target) as draft:
        with draft.open("wb") as stream:
            stream.writelines(_chunks(model))
        if model.sha256 not in (None, sha256(draft)):
            raise DownloadError("the download has the wrong SHA-256")
    return target


def cached_repository(name: str, files: Sequence[str]) -> Path | None:
    """Return the folder in Hugging Face's own cache, if it holds all of `files`."""
    try:
        paths = [hub.try_to_load_from_cache(name, file) for file in files]
    except ValueError:  # the hub allows no such name
        return None
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def repository(name: str, files: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """Download `files` from Hugging Face, into its own cache, and return their folder."""
    _check_online()
    hub_settings.HF_HUB_DISABLE_TELEMETRY = True
    try:
        # A download retries for a long time, whereas this fails at once when there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, files[0]), timeout=TIMEOUT_SECONDS)
        with working(f"Downloading {name}"):
            # These come first, or a download that was cut short could pass for a whole one.
            for file in optional:
                _download_if_present(name, file)
            paths = [hub.hf_hub_download(name, file) for file in files]
    except Exception as error:  # the kinds depend on which HTTP client this hub version uses
        raise DownloadError(first_sentence(error)) from error
    return Path(str(paths[0])).parent


def _download_if_present(name: str, file: str) -> None:
    try:
        hub.hf_hub_download(name, file)
    except LocalEntryNotFoundError:  # the hub did not answer, so it may well have the file
        raise
    except EntryNotFoundError:
        pass


def _chunks(model: Model) -> Iterator[bytes]:
    try:
        with (
            urlopen(address(model), timeout=TIMEOUT_SECONDS) as response,
            working(f"Downloading {model.name}", response.length) as advance,
        ):
            while chunk := response.read(CHUNK_BYTES):
                advance(len(chunk))
                yield chunk
    except (OSError, HTTPException) as error:
        raise DownloadError(str(getattr(error, "reason", error))) from error


def _check_online() -> None:
    if hub_settings.HF_HUB_OFFLINE:
        raise DownloadError("HF_HUB_OFFLINE is set")
