import io
import json
import re
import signal
import socket
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import numpy as np
import PIL.Image
import pytest

from resight.app import cli
from resight.app.commands import serve
from resight.app.viewer import create_app
from resight.configs.schema import SourceConfig
from resight.memory import Memory, to_json
from resight.memory.store.database import writing
from resight.pipeline.sources import open_source
from tests.support.paths import ROOT

MANUAL = ROOT / "docs/viewer.md"


def client_with_token(db):
    app = create_app(db)
    client = app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {app.config['TOKEN']}"
    return client


@pytest.fixture
def client(rooms):
    return client_with_token(rooms)


def test_answers_are_the_memory_s_records(client, rooms):
    memory = Memory(rooms)
    for address, expected in {
        "objects?label=Cup&state=held&zone=": list(memory.objects(label="cup", state="held")),
        "objects/1": memory.object(1),
        "objects/1/history?limit=1&skip=1": memory.history(1, limit=1, skip=1),
        "objects/1/sightings": list(memory.sightings(1)),
        "objects/1/sightings?id=4&id=1": [s for s in memory.sightings(1) if s.id in (1, 4)],
        "objects/1/views?limit=2": memory.views(1, limit=2),
        "unsure": list(memory.unsure()),
        "videos": list(memory.videos()),
        "videos/2/frames/90/boxes": memory.boxes(2, 90),
    }.items():
        assert expected and client.get(f"/api/{address}").json == json.loads(to_json(expected))
    assert client.get("/api/objects/1/crop").data == memory.crop(1)
    assert client.get("/api/overview").json == {
        "name": "kitchen.db",
        "labels": {"cup": 2, "hand": 1, "wine glass": 1},
        "unsure": 1,
        "zones": ["Sink"],
        "relations": ["touches", "holds", "on", "inside", "near"],
        "videos": {"1": "tuesday.mp4", "2": "monday.mp4"},
    }


def test_each_page_links_to_the_next(client):
    first = client.get("/api/objects?label=cup&limit=1")
    last = client.get(re.fullmatch('<(.*)>; rel="next"', first.headers["Link"])[1])
    assert [thing["id"] for thing in first.json + last.json] == [1, 4]
    assert "Link" not in last.headers


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("/api/objects?label=cupp", 400, "did you mean 'cup'"),
        ("/api/objects?self=1", 400, "no filter 'self'"),
        ("/api/objects?limit=0", 400, "1 to 1000"),
        ("/api/objects?after=-1", 400, "whole number"),
        ("/api/objects?since=soon", 400, "not a time"),
        ("/api/objects/99/history", 404, "no object 99"),
        (f"/api/objects/{10**30}", 404, "not found"),
        ("/api/views/99/crop", 404, "no view 99"),
        ("/api/videos/9/frames/1", 404, "no video"),
        ("/api/videos/1/frames/0", 404, "no frame 0"),
        ("/api/videos/1/frames/1", 404, "no longer at"),
        ("/static/../server.py", 404, "not found"),
        ("/static/%2e%2e%2fserver.py", 404, "not found"),
        ("/api/objects/4/settle", 405, "not allowed"),
    ],
)
def test_a_bad_request_is_explained(client, address, status, words):
    answer = client.get(address)
    assert answer.status_code == status and words in answer.json["error"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example", "Origin": "http://localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_can_neither_read_nor_write(client, rooms, headers):
    assert client.get("/api/objects/1/crop", headers=headers).status_code == 403
    settling = client.post("/api/objects/4/settle", json={"same_as": 1}, headers=headers)
    assert settling.status_code == 403
    assert Memory(rooms).object(4).provisional


@pytest.mark.parametrize("wrong", [None, "", "secre", "secrets", "SECRET", "é", "a=b"])
def test_no_route_of_the_api_answers_without_the_token(rooms, wrong):
    app = create_app(rooms, "secret")
    headers = {} if wrong is None else {"Authorization": f"Bearer {wrong}"}
    for rule in app.url_map.iter_rules():
        for method in rule.methods if rule.rule.startswith("/api") else ():
            answer = app.test_client().open(
                re.sub("<.*?>", "1", rule.rule),
                method=method,
                headers=headers,
                query_string={"token": wrong},
                json={"name": "mug"},
            )
            assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
            assert method == "HEAD" or "`resight serve` printed" in answer.json["error"]
    assert Memory(rooms).object(1).name is None


def test_the_token_works_as_a_parameter_from_page_to_page(rooms):
    client = create_app(rooms, "secret").test_client()
    first = client.get("/api/objects?label=cup&limit=1&token=secret")
    last = client.get(re.fullmatch('<(.*)>; rel="next"', first.headers["Link"])[1])
    assert [thing["id"] for thing in first.json + last.json] == [1, 4]


def test_each_app_has_a_long_token_of_its_own(rooms):
    tokens = {create_app(rooms, given).config["TOKEN"] for given in (None, None, "")}
    assert len(tokens) == 3 and min(map(len, tokens)) >= 32


def test_settling_and_naming(client, rooms):
    for body in ({}, [], {"same_as": "1"}, {"same_as": True}, {"same": 1}, {"same_as": 10**30}):
        assert client.post("/api/objects/4/settle", json=body).status_code == 400
    assert client.post("/api/objects/4/settle", data='{"same_as": 1}').status_code == 415
    with writing(rooms):
        refused = client.post("/api/objects/4/settle", json={"same_as": 1})
    assert "another run" in refused.json["error"]
    assert client.post("/api/objects/4/settle", json={"same_as": 1}).json["id"] == 1
    assert client.post("/api/objects/4/name", json={"name": "mug"}).json["name"] == "mug"
    assert Memory(rooms).object("mug").visits == 4


def test_a_frame_is_the_one_asked_for(campus, film):
    client = client_with_token(campus)
    frames = np.int16(
        [frame.image[::4, ::4] for frame in open_source(film, SourceConfig()).frames()]
    )
    for number in (1, 2, 40, len(frames)):
        picture = PIL.Image.open(io.BytesIO(client.get(f"/api/videos/1/frames/{number}").data))
        differences = np.abs(frames - np.asarray(picture)[::4, ::4]).mean(axis=(1, 2, 3))
        assert differences.argmin() + 1 == number


def test_another_video_at_the_same_path_is_not_served(campus, film, data):
    client = client_with_token(campus)
    assert client.get("/api/videos/1/frames/1").status_code == 200
    film.write_bytes((data / "people/TUD-Stadtmitte/video.mp4").read_bytes())
    assert "has changed" in client.get("/api/videos/1/frames/1").json["error"]


def test_an_upload_that_is_no_photo(client):
    assert client.post("/api/find", data=b"text").json["error"].startswith("that file is damaged")


def test_every_route_is_in_the_manual(rooms):
    manual = re.sub(r"\{\w+\}", "{}", MANUAL.read_text())
    routes = [re.sub("<.*?>", "{}", rule.rule) for rule in create_app(rooms).url_map.iter_rules()]
    assert [r for r in routes if r.startswith("/api") and f" {r}`" not in manual] == []


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_serves_on_loopback_until_ctrl_c(rooms):
    script = (
        "import signal, sys, resight.app.cli as cli;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(cli.main())"
    )
    command = [sys.executable, "-c", script, "serve", "--db", rooms, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            with build_opener(ProxyHandler({})).open(url) as page:
                assert "default-src 'self'" in page.headers["Content-Security-Policy"]
                assert page.headers["Referrer-Policy"] == "same-origin"
            with build_opener(ProxyHandler({})).open(url.replace("/?", "/api/overview?")) as answer:
                assert json.load(answer)["name"] == "kitchen.db"
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_the_command_says_why_it_cannot_serve(rooms, capsys, monkeypatch):
    def refusal(*options):
        assert cli.main(["serve", "--db", str(rooms), *options]) == 2
        return capsys.readouterr().err

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("--port", str(taken.getsockname()[1]))
    assert "no memory" in refusal("--db", str(rooms.with_name("none.db")))
    monkeypatch.setattr(serve, "find_spec", lambda name: None)
    assert "resight[serve]" in refusal()
