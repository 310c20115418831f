import csv
import json
import shlex
import signal
import subprocess
import sys

import pytest

from resight.app.output import printer
from tests.support.memories import building, kitchen

RESIGHT = [sys.executable, "-c", "import sys, resight.app.cli as cli; sys.exit(cli.main())"]
LISTINGS = ["videos", "objects", "events", "unsure", "sightings 1", "history 1", "at now"]


@pytest.fixture(autouse=True)
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return kitchen(tmp_path / "resight.db")


@pytest.mark.parametrize("command", [*LISTINGS, "sql 'SELECT * FROM events'"])
def test_each_format_has_the_same_rows(resight, command):
    records = json.loads(resight(f"{command} --format json").out)
    rows = list(csv.DictReader(resight(f"{command} --format CSV").out.splitlines()))
    assert len(rows) == len(records) > 0
    assert len(resight(command).out.splitlines()) > len(records)


def test_the_fixed_fields(resight):
    def fields(command):
        return json.loads(resight(f"{command} --format json").out)[0].keys()

    assert fields("videos") >= {"id", "name", "frames"}
    assert fields("objects") >= {"id", "label", "visits", "first_seen", "last_seen"}
    assert fields("events") >= {"type", "object_id", "video", "frame", "time", "clock"}
    assert fields("history 1") >= {"kind", "start", "end", "evidence"}


def test_an_empty_listing_is_still_well_formed(resight):
    assert json.loads(resight("objects --state moving --format json").out) == []
    assert resight("objects --state moving --format csv").out.startswith("id,label,name,")


def test_a_cut_is_never_silent(resight, monkeypatch):
    assert "--after 3" in resight("objects --limit 3").err
    assert resight("objects --limit 3 --after 1").err == ""
    assert "2 earlier visits" in resight("history 1 --limit 1").err
    assert "Only 1 shown" in resight("sql 'SELECT id FROM objects' --limit 1").err
    monkeypatch.setattr(printer, "TABLE_ROWS", 2)
    assert "Only 2 shown" in resight("objects").err
    assert resight("objects --limit 0").err == resight("objects --format json").err == ""


def test_a_history_ends_with_the_last_place_and_touch(resight):
    *_, seen, touched = resight("history 1").out.splitlines()
    assert seen.endswith("tuesday.mp4 0:15.0, at (115, 20)-(165, 120)")
    assert touched.endswith("monday.mp4 0:13.0, by hand 2")


def test_a_name_stays_text(resight):
    name = "=1+1\x1b[2J\n[bold]컵"
    resight(f"name 1 {shlex.quote(name)}")
    assert r"=1+1\x1b[2J\n[bold]컵" in resight("objects").out
    assert '"\'=1+1\\x1b[2J\n[bold]컵"' in resight("objects --format csv").out
    assert json.loads(resight("objects --format json").out)[0]["name"] == name


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("objects --db nowhere.db", "no memory at"),
        ("objects --label cpu", "did you mean 'cup'"),
        ("objects --frmat json", "--format"),
        ("objects --format xml", "xml"),
        ("objects --limit -1", "--limit"),
        ("objects --label \udcff", "not valid text"),
        ("history", "ID"),
        ("histroy 1", "history"),
        ("at teatime", "not a time"),
        ("export --format mot", "--video"),
        ("export --format crops", "--folder"),
        ("merge 1 3", "both in view"),
        ("forget", "say what to forget"),
        ("sql 'DELETE FROM objects'", "only reads"),
    ],
    ids=ascii,
)
def test_bad_input_exits_2_with_one_line(resight, line, message):
    out, err = resight(line, status=2)
    assert out == ""
    assert message in err
    assert err.count("\n") == 1


def test_correcting(resight):
    assert resight("name 1 mug").out.startswith("cup 1 (mug): 3 visits")
    assert "cup 5: 1 visit" in resight("split mug --video monday --since 1:00").out
    assert "(mug): 3 visits" in resight("merge 5 mug").out
    assert "cup 4: 1 visit" in resight("settle 4 new").out
    assert "cup 4: 2 visits" in resight("split mug --sighting 1 --into 4").out
    assert resight("events --type revised").out.count("by correction") == 5
    resight("backup copy.db")
    assert "Forgot hand 2: 1 object, 1 sighting" in resight("forget hand").out
    assert "hand" in resight("objects --db copy.db").out
    assert resight("check").out == "resight.db is sound\n"


def test_check_exits_1_on_a_fault(resight, db):
    with building(db) as build:
        build.object("ghost")
    assert resight("check", status=1).out == "objects with no sighting: 5\n"


def test_asking_loads_no_model_library():
    script = (
        "import sys, resight.app.cli as cli; cli.main(['history', '1']); cli.main(['--version']);"
        "print({'torch', 'faiss', 'cv2', 'av', 'scipy', 'openvino'} & sys.modules.keys())"
    )
    out = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert out.splitlines()[-2].startswith("resight 0.")
    assert out.splitlines()[-1] == "set()"


@pytest.mark.parametrize("ending", ["closed pipe", "interrupt"])
def test_being_stopped_is_quiet(ending):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    stalls = " WHERE i < 5000" if ending == "interrupt" else ""
    with subprocess.Popen(
        [*RESIGHT, "sql", endless + stalls, "--format", "csv"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"i\n"
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
            assert process.wait() == 130
        else:
            process.stdout.close()
        assert process.stderr.read() == b""
