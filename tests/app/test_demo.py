from pathlib import Path

from resight.app import cli
from resight.app.commands import demo, demo_clip
from resight.memory import Memory


def test_each_thing_is_new_and_then_seen_before(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["demo", "--keep", "kept"]) == 0
    out, err = capsys.readouterr()
    assert "staged" in err
    verdicts = [line.split()[2:5] for line in out.splitlines()[1:]]
    assert verdicts == [
        ["new", "cup", "1"],
        ["new", "cat", "2"],
        ["seen_before", "cup", "1"],
        ["seen_before", "cat", "2"],
    ]
    assert {file.name for file in Path().rglob("*")} == {"kept", demo.CLIP, demo.RENDER}


def test_a_memory_is_used_when_named(tmp_path):
    assert cli.main(["demo", "--db", str(tmp_path / "own.db")]) == 0
    found = Memory(tmp_path / "own.db").objects()
    assert [(thing.label, thing.visits) for thing in found] == [("cup", 2), ("cat", 2)]


def test_the_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setattr(demo_clip, "find_spec", lambda name: None)
    assert cli.main(["demo"]) == 2
    assert "resight[demo]" in capsys.readouterr().err
