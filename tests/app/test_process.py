"""The command as a process: signals, and standard streams that are closed or break."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

from resight.app.process import signals
from resight.app.process.deferred_stop import DeferredStop
from resight.memory import Memory
from resight.pipeline.rendering.encoding import write_video
from resight.pipeline.sources.frame import Frame
from tests.support.memories import kitchen

if os.name != "posix":
    pytest.skip("needs signals and a shell", allow_module_level=True)

FRAMES = 40
RUN = "run clip.mkv --detections det.txt --db run.db --set embedder=stripes"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # a buffer's last flush can fail too
    kitchen(tmp_path / "resight.db")
    Path("out").mkdir()


@pytest.fixture
def clip(weights):
    image = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    write_video((Frame(n + 1, n / 10, image) for n in range(FRAMES)), Path("clip.mkv"), 10)
    Path("det.txt").write_text("".join(f"{n + 1},-1,10,10,60,60,0.99\n" for n in range(FRAMES)))


def launch(line, prelude="", **options):
    """Start `resight LINE` from a shell, after the Python code of `prelude`."""
    script = "\n".join(
        [
            "import os, signal, sys",
            "signal.signal(signal.SIGINT, signal.default_int_handler)",
            "signal.signal(signal.SIGHUP, signal.SIG_DFL)",
            dedent(prelude),
            "from resight.app.cli import main",
            "sys.exit(main())",
        ]
    )
    command = f"exec {shlex.join([sys.executable, '-c', script])} {line}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, shell=True, text=True, **pipes | options)


def outcome(*arguments, **options):
    """The exit status, stdout and stderr."""
    with launch(*arguments, **options) as process:
        out, err = process.communicate()
    return process.returncode, out, err


def at_event(events, word, statement):
    """A prelude that runs `statement` at the first of these audit events to mention `word`."""
    return f"""
        def hook(event, arguments, done=[]):
            if event in {events} and {word!r} in str(arguments[:2]) and not done:
                done.append(True)
                {statement}
        sys.addaudithook(hook)
    """


def when_output_is_ready(statement):
    return at_event(("os.rename", "os.link"), "out/", statement)


@pytest.fixture
def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("module", ["typer", "sqlalchemy"])
def test_ctrl_c_during_the_imports_is_quiet(module):
    prelude = at_event(("import",), module, "signal.raise_signal(signal.SIGINT)")
    assert outcome("objects", prelude) == (130, "", "")


@pytest.mark.parametrize(
    "statement",
    [
        "type('Wraps', (), {'field': type('Field', (), {'__set_name__': ctrl_c})()})",
        "type('Drops', (), {'__del__': ctrl_c})(); __import__('time').sleep(30)",
    ],
    ids=["wrapped", "dropped"],
)
def test_an_interrupt_that_python_wraps_or_drops_still_stops_quietly(statement):
    prelude = "ctrl_c = lambda *_: signal.raise_signal(signal.SIGINT)"
    prelude += dedent(at_event(("import",), "typer", statement))
    assert outcome("objects", prelude) == (130, "", "")


@pytest.mark.parametrize("number", STOP_SIGNALS)
def test_a_stopped_backup_leaves_no_file(number):
    prelude = when_output_is_ready(f"signal.raise_signal({number})")
    assert outcome("backup out/copy.db", prelude) == (128 + number, "", "")
    assert list(Path("out").iterdir()) == []


def test_a_stopped_render_leaves_no_file(clip):
    prelude = when_output_is_ready("signal.raise_signal(signal.SIGTERM)")
    assert outcome(f"{RUN} --render out/drawn.mp4", prelude)[0] == 143
    assert list(Path("out").iterdir()) == []


def test_a_duplicate_signal_does_not_cut_the_clean_up_short():
    again = "sys.addaudithook(lambda event, _: event == 'os.remove' and signal.raise_signal(1))"
    prelude = when_output_is_ready(f"{again}; signal.raise_signal(signal.SIGTERM)")
    assert outcome("backup out/copy.db", prelude) == (143, "", "")
    assert list(Path("out").iterdir()) == []


def test_a_signal_after_the_last_frame_is_not_lost():
    with signals.handled(), pytest.raises(KeyboardInterrupt), DeferredStop() as brake:
        brake.between_frames()
        signal.raise_signal(signal.SIGTERM)
    assert signals.exit_status() == 143


def test_nohup_is_respected():
    prelude = "signal.signal(signal.SIGHUP, signal.SIG_IGN)"
    prelude += dedent(when_output_is_ready("signal.raise_signal(signal.SIGHUP)"))
    assert outcome("backup out/copy.db", prelude)[0] == 0
    assert Memory("out/copy.db").check() == []


def test_sigterm_does_not_wait_for_a_reader_that_has_stalled():
    with launch(f"sql '{ENDLESS}' --format csv") as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)  # the pipe fills
        process.terminate()
        assert process.wait(30) == 143


@pytest.mark.parametrize("options", ["", "--detections det.txt"])
def test_sigterm_ends_the_wait_for_a_silent_pipe(options):
    prelude = """
        import av
        usual = av.open
        av.open = lambda *given, **named: print(flush=True) or usual(*given, **named)
    """
    Path("det.txt").write_text("1,-1,10,10,60,60,0.99\n")
    with launch(f"run - {options}", prelude, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.terminate()
        assert (process.wait(30), process.stderr.read()) == (143, "")


def test_sigterm_ends_the_wait_for_a_silent_named_pipe():
    os.mkfifo("silent.ts")
    Path("det.txt").write_text("1,-1,10,10,60,60,0.99\n")
    with launch("run silent.ts --detections det.txt") as process, Path("silent.ts").open("wb"):
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.terminate()
        assert (process.wait(30), process.stderr.read()) == (143, "")


def test_sigterm_is_the_ordinary_end_of_the_viewer():
    prelude = """
        from waitress import wasyncore
        wasyncore.poll = lambda *_: signal.raise_signal(signal.SIGTERM)
    """
    assert outcome("serve --port 0", prelude)[0] == 0


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("objects >&-", 0),
        ("--help >&-", 0),
        ("objects --label none 2>&-", 2),
        ("forget 2 <&-", 0),
    ],
)
def test_a_closed_stream_is_like_the_null_device(line, status):
    code, out, err = outcome(line)
    assert (code, err) == (status, "") and "resight:" not in out


def test_running_a_closed_stdin_gets_one_line():
    status, _, err = outcome("run - <&-")
    assert (status, err.count("\n")) == (2, 1) and "pipe in" in err


def test_no_file_takes_the_place_of_a_closed_stream(clip):
    prelude = at_event(("sqlite3.connect",), "run.db", "[os.write(n, b'stray') for n in (0, 1, 2)]")
    assert outcome(f"{RUN} --events log <&- >&- 2>&-", prelude)[0] == 0
    assert Memory("run.db").video().finished
    assert Path("log").read_text().startswith("{")


@pytest.mark.parametrize("line", ["objects", "--help", "export"])
def test_a_broken_stdout_stops_a_command_quietly(line, broken_pipe):
    assert outcome(line, stdout=broken_pipe) == (141, None, "")


def test_a_broken_stdout_stops_a_run_between_frames(clip, broken_pipe):
    status, _, err = outcome(f"{RUN} --events -", stdout=broken_pipe)
    assert status == 141 and err.endswith("The same command goes on from there.\n")
    assert Memory("run.db").check() == []


def test_a_broken_stderr_stops_nothing(broken_pipe):
    assert outcome("objects --limit 1", stderr=broken_pipe)[0] == 0
    assert outcome("objects --label none", stderr=broken_pipe)[0] == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_behind_stdout_gets_one_line():
    status, _, err = outcome("objects >/dev/full")
    assert (status, err.count("\n")) == (2, 1) and "standard output" in err
