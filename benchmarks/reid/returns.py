"""Returns after 1, 5 and 15 minutes and in another file, in a video spliced from real ones.

    python -m benchmarks.reid.returns ../shared/data
    python -m benchmarks.reid.returns ../shared/data --scenes pets --no-strangers
    python -m benchmarks.reid.returns ../shared/data --write spliced

Splicing tests the memory and the strangers in between, but not a change of looks. A stranger is
one of the scene's own people: each is left out of the video in turn, and let into one part of it.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.support.replaying import Perceived, Replay
from benchmarks.support.sequences import SEQUENCES, Footage, Sequence, parser_for
from benchmarks.support.splicing import GAPS, sequence_of, splice
from resight.evaluation.arrivals import judge_arrivals
from resight.evaluation.crop_trials import scratch_memory
from resight.evaluation.matching import Matching
from resight.evaluation.measures import ELSEWHERE, curve, quoted_point, tally
from resight.evaluation.outcomes import OF_RETURNS, Arrival
from resight.memory.store import Connection
from resight.memory.store.database import rolled_back

SCENES = ("pets", "terrace")
FILLERS = ("mot17-09", "stadtmitte", "campus", "kitti", "mot17-11")
ABSENCES = sorted(set(GAPS))  # seconds
ROW = "{:14} {:6}" + "  {:>13}" * 6
HEADER = "after", "", *OF_RETURNS, "strangers", "at 5%"

Trials = dict[tuple[Sequence, str], list[Arrival]]  # by scene and length of absence


def find_returns(files: list[Perceived]) -> Iterator[Arrival]:
    with scratch_memory() as connection:
        matchings = []
        for file in files:
            replay = Replay.of(connection, file.video.name)
            replay.play(step for piece in file.pieces for step in piece)
            matchings.append(Matching(replay.finish(file.video.truth, file.video.times)))
    return (arrival for arrival in judge_arrivals(matchings, shared_ids=True) if arrival.returning)


def find_strangers(
    files: list[Perceived], scenes: list[Sequence], fillers: list[Sequence]
) -> Iterator[tuple[int, Arrival]]:
    """Each arrival of a stranger, with the number of the part that it is in.

    To save replaying them for each person, the fillers enter the memory once, beforehand.
    """
    long = files[0]
    with scratch_memory() as connection:
        replay = Replay.of(connection, "fillers")
        for piece, steps in zip(long.video.pieces, long.pieces, strict=True):
            if piece.sequence in fillers:
                replay.play(steps)
        earlier = Matching(replay.finish(long.video.truth_of(fillers), long.video.times))
        for scene in scenes:
            for person in np.union1d(*(file.video.truth_of([scene]).ids for file in files)):
                with rolled_back(connection):
                    yield from _leave_out(int(person), files, connection, [earlier])


def _leave_out(
    person: int, files: list[Perceived], connection: Connection, finished: list[Matching]
) -> Iterator[tuple[int, Arrival]]:
    """Play a scene without one of its people, but first try each part with them in it."""
    scene = sequence_of(person)
    to_come = sum(np.count_nonzero(file.video.truth.ids == person) for file in files)
    for file in files:
        video, replay = file.video, Replay.of(connection, file.video.name)
        truth = video.truth_of([scene])
        others = truth.ids != person
        for number, piece in enumerate(video.pieces):
            if piece.sequence != scene:
                continue
            start, end = video.offsets[number : number + 2]
            let_in = ~others & (start < truth.frames) & (truth.frames <= end)
            if piece.part and let_in.any():
                with rolled_back(connection):
                    trial = replay.branch()
                    trial.play(file.pieces[number])
                    clip = trial.finish(truth[let_in | others & (truth.frames <= end)], video.times)
                for arrival in judge_arrivals([*finished, Matching(clip)], shared_ids=True):
                    if arrival.individual == str(person) and not arrival.returning:
                        yield piece.part, arrival
            if not (to_come := to_come - let_in.sum()):
                return
            replay.play(file.without(person, number))
        finished = [*finished, Matching(replay.finish(truth[others], video.times))]


def _after(absence: float | None) -> str | None:
    """The row of an absence; None for one that was in the footage before it was spliced."""
    if absence is None:
        return ELSEWHERE
    reached = bisect_right(ABSENCES, absence)
    return f"{ABSENCES[reached - 1] // 60} min" if reached else None


def show(trials: Trials, scene: Sequence) -> None:
    print(f"\n{scene.name}, {'held out' if scene.held_out else 'tuned on'}\n{ROW.format(*HEADER)}")
    rows = {after: trials[scene, after] for after in map(_after, [*ABSENCES, None])}
    rows["all"] = [arrival for arrivals in rows.values() for arrival in arrivals]
    for after, arrivals in rows.items():
        point = quoted_point(curve(arrivals))
        for stage in ("first", "final"):
            returns, strangers = (tally(arrivals, stage, returning) for returning in (True, False))
            best = point.recognised if point and stage == "final" else ""
            cells = *returns.values(), strangers["accepted"], best
            print(ROW.format(after, stage, *map(str, cells)))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=SCENES)
    parser.add_argument("--embedder", choices=["osnet", "stripes", "query"], default="osnet")
    parser.add_argument("--no-strangers", action="store_true", help="they take most of the time")
    parser.add_argument("--write", type=Path, metavar="FOLDER", help="only save the two videos")
    args = parser.parse_args()

    footage = Footage(args.data, args.cache)
    scenes = [SEQUENCES[name] for name in SCENES if name in args.scenes]
    reporting = any(scene.held_out for scene in scenes)
    fillers = [SEQUENCES[name] for name in FILLERS if reporting or not SEQUENCES[name].held_out]
    spliced = splice(footage, scenes, fillers)
    print(f"{spliced[0].times[-1] / 60:.1f} minutes, {len(spliced[0].times)} frames", flush=True)
    if args.write:
        for video in spliced:
            video.write(args.write)
        return

    config = footage.config("classes=person", f"embedder={args.embedder}")
    files = [Perceived(video, config) for video in spliced]
    trials: Trials = defaultdict(list)
    for arrival in find_returns(files):
        trials[sequence_of(int(arrival.individual)), _after(arrival.absence)].append(arrival)
    for part, arrival in () if args.no_strangers else find_strangers(files, scenes, fillers):
        gap = (*GAPS, None)[part - 1]
        trials[sequence_of(int(arrival.individual)), _after(gap)].append(arrival)
    for scene in scenes:
        show(trials, scene)


if __name__ == "__main__":
    main()
