"""Kill `resight run` at random moments, run it again, and compare with an unbroken run.

    python -m benchmarks.runners.crashes DATA [--kills 50] [--detector]

Each trial is killed several times on its way through one video. Every row of every table, ids
included, and every line of the `--events` file must come out the same. Exits 1 if any does not.
"""

import argparse
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

KILLS_PER_TRIAL = 5
AIMED = 0.3  # share of the kills that wait for a commit, which chance alone would seldom hit
AT_THE_ENDS = 0.1  # share each for the start-up and the last frame, likewise
START_UP = 2.0  # seconds
JITTER = 0.02  # seconds
POLL = 0.0005  # seconds

# The real command, which also shows in a shared file what frame it is on, and if it is committing.
WATCHED = """
import sys, numpy
from resight.app.cli import main
from resight.pipeline.session import Session

dial, apply, commit = numpy.memmap(sys.argv[1], numpy.int64), Session.apply, Session.commit

def watched_apply(session, step):
    dial[0] = step.frame
    return apply(session, step)

def watched_commit(session):
    dial[1] = True
    events = commit(session)
    dial[1] = False
    return events

Session.apply, Session.commit = watched_apply, watched_commit
sys.exit(main(sys.argv[2:]))
"""


@dataclass(frozen=True)
class Kill:
    lost: int  # frames that had to be run again
    in_commit: bool


class Trial:
    def __init__(self, folder: Path, arguments: list[str | Path]) -> None:
        folder.mkdir()
        self._db, self._events, dial = (folder / name for name in ("m.db", "events.jsonl", "dial"))
        self._dial = np.memmap(dial, np.int64, "w+", shape=2)
        self._command = [sys.executable, "-c", WATCHED, dial, "run", *arguments]
        self._command += ["--db", self._db, "--events", self._events]

    def kill(self, frame: int, chance: random.Random) -> Kill | None:
        """Kill a run soon after it reaches `frame`. None if it ended first."""
        aimed, delay = chance.random() < AIMED, chance.uniform(0, JITTER if frame else START_UP)
        self._dial[:] = 0
        with subprocess.Popen(
            self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as run:
            while run.poll() is None and (self._dial[0] < frame or (aimed and not self._dial[1])):
                time.sleep(POLL)
            time.sleep(0 if aimed else delay)
            run.kill()
        if run.returncode >= 0:
            return None
        return Kill(max(0, int(self._dial[0]) - self.committed()[0]), bool(self._dial[1]))

    def finish(self) -> tuple[list[str], str]:
        """Run to the end, and return all that was written."""
        subprocess.run(self._command, check=True, capture_output=True)
        with closing(sqlite3.connect(self._db)) as connection:
            # The counters of ids stand in the order of their first use, which is no result.
            return sorted(connection.iterdump()), self._events.read_text()

    def committed(self) -> tuple[int, float]:
        """The last frame in the memory, and its time."""
        try:
            with closing(sqlite3.connect(f"file:{self._db}?mode=ro", uri=True)) as connection:
                row = connection.execute("SELECT frames, duration FROM videos").fetchone()
                return row or (0, 0)
        except sqlite3.OperationalError:  # killed before there was a memory
            return 0, 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of test data")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--detector", action="store_true", help="DETR, not a file of boxes")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()

    sequence = options.data / "people" / ("TUD-Campus" if options.detector else "MOT17-09")
    arguments = [sequence / "video.mp4", *(f"--set={s}" for s in ["classes=person", *options.set])]
    arguments += [] if options.detector else ["--detections", sequence / "det_yolox.txt"]
    chance = random.Random(options.seed)
    kills: list[Kill] = []
    same = []
    with TemporaryDirectory() as scratch:
        unbroken = Trial(Path(scratch, "unbroken"), arguments)
        expected = unbroken.finish()
        frames, seconds = unbroken.committed()
        while (wanted := min(KILLS_PER_TRIAL, options.kills - len(kills))) > 0:
            trial = Trial(Path(scratch, str(len(same))), arguments)
            shares = sorted(chance.uniform(-AT_THE_ENDS, 1 + AT_THE_ENDS) for _ in range(wanted))
            moments = [round(frames * min(max(share, 0), 1)) for share in shares]
            kills += filter(None, (trial.kill(moment, chance) for moment in moments))
            same.append(trial.finish() == expected)
            print(f"frames {moments}: {'same' if same[-1] else 'DIFFERENT'}", flush=True)

    lost = [kill.lost * seconds / (frames - 1) for kill in kills]
    print(f"{len(kills)} kills, {sum(kill.in_commit for kill in kills)} of them inside a commit")
    print(f"{sum(same)} of {len(same)} trials ended with the same {len(expected[0])} rows")
    print(f"seconds of video run again: median {median(lost):.1f}, at most {max(lost):.1f}")
    return not all(same)


if __name__ == "__main__":
    sys.exit(main())
