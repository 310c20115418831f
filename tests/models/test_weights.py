import hashlib
import os
import pickle
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from unittest.mock import Mock
from urllib.parse import urlsplit

import huggingface_hub as hub
import pytest
import torch
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError
from safetensors.torch import save_file

from resight.common.errors import ResightError
from resight.models import cache, download, weights
from resight.models.catalogue import MODELS, Model
from resight.models.detectors import find_detector
from resight.models.embedders.people import OSNET

CONTENT = b"some weights"
PALM = "palm_detection_full.tflite"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty RESIGHT_WEIGHTS, and an empty cache."""
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("RESIGHT_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "weights").mkdir()
    return tmp_path / "weights"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A local server of one file, `tiny.pt`, which the catalogue lists."""
    (tmp_path / "served").mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served"))
    server.requests = []
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.file = tmp_path / "served" / "tiny.pt"
    server.file.write_bytes(CONTENT)
    digest = hashlib.sha256(CONTENT).hexdigest()
    monkeypatch.setitem(
        MODELS, "tiny.pt", Model("tiny.pt", "", "", f"{server.url}/tiny.pt", digest)
    )
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
    server.server_close()


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.requests.append(self.headers)


def make_repository(path):
    path.mkdir(parents=True)
    (path / weights.CONFIG).write_text("{}")
    (path / weights.TENSORS).write_bytes(CONTENT)
    return path


def refusal(kind, action, *arguments):
    with pytest.raises(kind) as caught:
        action(*arguments)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("subfolder", ["facebook/detr-resnet-50", "detr-resnet-50"])
def test_the_users_folder_comes_before_the_hub(folder, subfolder):
    repository = make_repository(folder / subfolder)
    assert weights.find("facebook/detr-resnet-50") == repository


def test_a_path_is_not_mistaken_for_its_namesake_in_the_users_folder(folder, tmp_path, monkeypatch):
    make_repository(folder / "best")
    mine = make_repository(tmp_path / "runs" / "best")
    monkeypatch.chdir(tmp_path)
    assert weights.find("runs/best").resolve() == mine
    assert weights.find(str(mine)) == mine


def test_an_incomplete_folder_names_the_absent_file(tmp_path):
    repository = make_repository(tmp_path / "mine")
    (repository / weights.TENSORS).unlink()
    assert weights.TENSORS in refusal(weights.MissingWeights, weights.find, str(repository))


@pytest.mark.parametrize("name", ["/no/such/folder", "runs/best.pt", "nothing", "x" * 300])
def test_a_name_that_leads_nowhere_is_refused(name):
    assert "no weights" in refusal(weights.MissingWeights, weights.find, name)


def test_a_file_is_downloaded_once(server):
    assert weights.locate("tiny.pt") is None
    assert weights.find("tiny.pt").read_bytes() == CONTENT
    assert weights.find("tiny.pt") == weights.locate("tiny.pt")
    assert len(server.requests) == 1


def test_the_users_own_file_is_not_held_to_the_hash(server, folder):
    (folder / "tiny.pt").write_bytes(b"another checkpoint")
    assert weights.find("tiny.pt") == folder / "tiny.pt"
    assert not server.requests


def test_a_download_with_the_wrong_hash_is_not_kept(server):
    server.file.write_bytes(b"something else")
    assert "SHA-256" in refusal(weights.MissingWeights, weights.find, "tiny.pt")
    assert not list(cache.cache_folder("weights").iterdir())


def test_a_failed_download_says_which_file_to_put_where(server, folder):
    server.file.unlink()
    message = refusal(weights.MissingWeights, weights.find, "tiny.pt")
    assert f"save {server.url}/tiny.pt as {folder / 'tiny.pt'}" in message


def test_offline_mode_opens_no_connection(server, monkeypatch):
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in refusal(weights.MissingWeights, weights.find, "tiny.pt")
    assert not server.requests


def test_the_hub_is_asked_once_and_told_nothing_extra(server, folder, tmp_path):
    program = "from resight.models import weights; weights.find('owner/model')"
    environment = {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
    run = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    last_line = run.stderr.splitlines()[-1]
    assert "MissingWeights" in last_line
    assert str(folder / "owner" / "model") in last_line
    [request] = server.requests
    assert "torch" not in request["User-Agent"]


def test_a_single_file_of_the_hub_comes_from_its_mirror(server, monkeypatch):
    monkeypatch.setattr(hub.constants, "ENDPOINT", server.url)
    assert download.address(MODELS[OSNET]).startswith(f"{server.url}/kaiyangzhou/osnet/resolve/")
    assert download.address(MODELS[PALM]) == MODELS[PALM].url
    message = refusal(weights.MissingWeights, weights.find, OSNET)
    assert f"save {server.url}/kaiyangzhou/" in message

    monkeypatch.setitem(MODELS, OSNET, replace(MODELS[OSNET], sha256=MODELS["tiny.pt"].sha256))
    mirrored = server.file.parent / urlsplit(MODELS[OSNET].url).path.lstrip("/")
    mirrored.parent.mkdir(parents=True)
    mirrored.write_bytes(CONTENT)
    assert weights.find(OSNET).read_bytes() == CONTENT


@pytest.mark.parametrize("answer", [None, EntryNotFoundError, LocalEntryNotFoundError])
def test_a_detectors_preprocessor_is_fetched_if_the_hub_has_one(tmp_path, monkeypatch, answer):
    def fetch(name, file):
        if answer and file == weights.PREPROCESSOR:
            raise answer("no such file, or no answer")
        (tmp_path / file).write_text("{}")
        return tmp_path / file

    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hub, "get_hf_file_metadata", Mock())
    monkeypatch.setattr(hub, "hf_hub_download", fetch)
    if answer is LocalEntryNotFoundError:
        refusal(weights.MissingWeights, find_detector, "owner/model")
    else:
        assert find_detector("owner/model")[0] == tmp_path / weights.TENSORS
        assert (tmp_path / weights.PREPROCESSOR).exists() == (answer is None)


def test_the_content_hash_follows_the_content(tmp_path):
    file = tmp_path / "file"
    for content in (b"one", b"three"):
        file.write_bytes(content)
        assert cache.content_hash(file) == hashlib.sha256(content).hexdigest()


def test_an_unwritable_cache_is_explained(tmp_path, monkeypatch):
    file = tmp_path / "file"
    file.touch()
    monkeypatch.setenv("RESIGHT_CACHE", str(file))
    assert "RESIGHT_CACHE" in refusal(ResightError, cache.content_hash, file)


def test_a_truncated_file_is_reported(tmp_path):
    file = tmp_path / weights.TENSORS
    save_file({"weight": torch.ones(100)}, file)
    file.write_bytes(file.read_bytes()[:-10])
    assert str(file) in refusal(weights.DamagedWeights, weights.read_tensors, file)


def test_a_checkpoint_in_the_format_before_torch_1_6(tmp_path):
    table = torch.arange(12.0).view(3, 4)
    tensors = torch.nn.BatchNorm1d(2).state_dict()
    tensors.update(table=table, column=table[1:, 2], turned=table.T, half=table.half())
    torch.save(tensors, file := tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(weights.read_tensors(file), dict(tensors), atol=0, rtol=0)
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(weights.DamagedWeights):
        weights.read_tensors(file)


@pytest.mark.parametrize("zipped", [True, False])
def test_code_in_a_checkpoint_is_not_run(tmp_path, zipped):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save(
        {"weight": MakesAFolder()}, tmp_path / "model.pt", _use_new_zipfile_serialization=zipped
    )
    refusal(weights.DamagedWeights, weights.read_tensors, tmp_path / "model.pt")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("fault", "tensors"),
    [
        ("missing", {}),
        ("unused", {"weight": torch.ones(1, 2), "extra": torch.ones(1)}),
        ("misshapen", {"weight": torch.ones(2, 1)}),
        ("non-finite", {"weight": torch.full((1, 2), torch.nan)}),
    ],
)
def test_loading_is_strict(fault, tensors, tmp_path):
    layer = torch.nn.Linear(2, 1, bias=False)
    assert fault in refusal(weights.DamagedWeights, weights.load_strictly, layer, tensors, tmp_path)


def test_errors_survive_the_trip_from_a_worker_process(tmp_path):
    error = weights.DamagedWeights(tmp_path, "is empty")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
