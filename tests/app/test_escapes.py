"""Users' text never reaches a terminal as a command to it."""

import csv
import io
import json
import shlex
import subprocess
import sys

import pytest
from rich.console import Console

from resight.app import cli
from resight.app.output import printer
from resight.memory import Memory, to_json
from resight.models import progress
from tests.support.albums import rows
from tests.support.memories import kitchen

CONTROLS = "\x1b\x07\r\x08\x7f\x9b\u2028\u202e"
ORDINARY = "컵\u3000é می\u200cروم 👩\u200d🔬"  # with a wide space and both joiners
TEXT = f"a{CONTROLS}{ORDINARY}"
QUERY = shlex.quote(f'SELECT name AS "{TEXT}" FROM videos')
LISTINGS = ["videos", "objects", "events", "unsure", "history 1", "at now", f"sql {QUERY}"]


@pytest.fixture(autouse=True)
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db = kitchen(tmp_path / "resight.db")
    for table, column in ("objects", "label"), ("videos", "name"), ("states", "zone"):
        rows(db, f"UPDATE {table} SET {column} = ?", TEXT)
    return db


def assert_harmless(shown):
    assert ORDINARY in shown
    assert not set(shown) & set(CONTROLS)


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"{listing} --format {form}"
            for listing in LISTINGS
            for form in ("table", "json", "csv")
        ),
        *(f"export --every 1m --format {form}" for form in ("csv", "jsonl", "coco")),
        "export --format vectors",
        "objects --label none",
        "name 1 mug",
        "forget 1",
    ],
    ids=ascii,
)
def test_commands_print_no_controls(line, capsys):
    cli.main(shlex.split(line))
    assert_harmless("".join(capsys.readouterr()))


def test_json_parses_back_to_the_same_text(capsys):
    text = TEXT + "".join(map(chr, range(256))) + "\\\x9b\udc9b"
    assert json.loads(to_json({text: text}).encode()) == {text: text}
    printer.write([json.dumps(text, ensure_ascii=False)])  # as `evaluate` does
    assert_harmless(shown := capsys.readouterr().out)
    assert json.loads(shown) == text


def test_csv_spells_controls_out_and_keeps_tabs_and_newlines(db):
    Memory(db).name(1, "a\x1b[2J\r\n\tb")
    row = next(csv.DictReader(Memory(db).export("csv", object=1)))
    assert row["name"] == "a\\x1b[2J\\r\n\tb"


def test_a_file_name_that_is_not_text_is_spelled_out(capsys):
    printer.say("Copied to b\udc9b.db")
    assert capsys.readouterr().out == "Copied to b\\udc9b.db\n"


def test_a_logged_warning_is_one_harmless_line(db):
    rows(db, "UPDATE videos SET finished = 0, name = ?", f"{TEXT}\nforged")
    script = "import resight.app.cli as cli; cli.main()"
    command = [sys.executable, "-Xutf8", "-c", script, "export", "--video", "1"]
    said = subprocess.run(command, capture_output=True, check=True).stderr.decode()
    assert said.startswith("resight: warning: a") and said.count("\n") == 1
    assert_harmless(said.rstrip())


@pytest.mark.parametrize("terminal", [True, False])
@pytest.mark.parametrize("bar", [progress.working, progress.counting])
def test_progress_shows_no_controls(bar, terminal, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(progress, "console", Console(file=screen, force_terminal=terminal))
    with bar("컵\x1b]0;title\x9c", 1):
        pass
    assert "\x1b]" not in screen.getvalue() and "\x9c" not in screen.getvalue()
