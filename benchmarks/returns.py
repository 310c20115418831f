"""Returns after 1, 5 and 15 minutes and in another file, in a video spliced from real ones.

    python benchmarks/returns.py ../shared/data
    python benchmarks/returns.py ../shared/data --scenes pets --no-strangers
    python benchmarks/returns.py ../shared/data --write spliced

Splicing tests the memory and the strangers in between, but not a change of looks. A stranger is
one of the scene's own people: each is left out of the video in turn, and let into one part of it.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from caching import CachedEmbedders
from sequences import LOOSE_IOU, SEQUENCES, Footage, Sequence, parser_for
from splicing import GAPS, SIZE, Splice, sequence_of, splice
from sqlalchemy import Connection

from resight.configs import Config
from resight.evaluation.arrivals import judge_arrivals
from resight.evaluation.clips import Clip
from resight.evaluation.matching import Matching
from resight.evaluation.measures import ELSEWHERE, curve, quoted_point, tally
from resight.evaluation.outcomes import OF_RETURNS, Arrival
from resight.evaluation.playing import scratch_memory, undone
from resight.evaluation.stored import clip_of_memory
from resight.memory.recorder import Recorder
from resight.memory.schema import videos
from resight.pipeline.boxes import iou
from resight.pipeline.detection import own_lane
from resight.pipeline.identity import Recogniser
from resight.pipeline.motchallenge import Rows
from resight.pipeline.perception import Perceiver
from resight.pipeline.updates import Step, TrackExtended, TrackStarted

SCENES = ("pets", "terrace")
FILLERS = ("mot17-09", "stadtmitte", "campus", "kitti", "mot17-11")
ABSENCES = sorted(set(GAPS))  # seconds
TOUCHING = 0.1  # IoU from which a box may show a part of a person
TAINTED = 0.25  # share of a track's boxes on a person, from which it is left out with them
ROW = "{:14} {:6}" + "  {:>13}" * 6
HEADER = "after", "", *OF_RETURNS, "strangers", "at 5%"

Trials = dict[tuple[Sequence, str], list[Arrival]]  # by scene and length of absence


class Perceived:
    """A spliced video's steps, piece by piece, and whom each track is on."""

    def __init__(self, video: Splice, config: Config) -> None:
        embedders = CachedEmbedders(config, video.footage.cache)
        perceiver = Perceiver([own_lane(config, ["person"])], embedders, config.classes)
        steps = (perceiver.observe(frame, [found]) for frame, found in video.frames())
        self.video = video
        self.pieces = [list(islice(steps, len(piece.times))) for piece in video.pieces]
        self.pieces[-1].append(perceiver.finish())
        self._tracks_on = _tracks_on([step for piece in self.pieces for step in piece], video.truth)
        embedders.save()

    def without(self, person: int, piece: int) -> Iterator[Step]:
        gone = self._tracks_on[person]
        for step in self.pieces[piece]:
            updates = [
                replace(u, follows=None) if isinstance(u, TrackStarted) and u.follows in gone else u
                for u in step.updates
                if u.track not in gone
            ]
            yield replace(step, updates=updates)


class Replay:
    """One spliced video on its way into a memory."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._recorder = Recorder(connection, None, name=name, width=SIZE[0], height=SIZE[1])
        self._recogniser = Recogniser(self._recorder)

    def play(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._recogniser.apply(step)
        self._recorder.flush()

    def branch(self) -> "Replay":
        """A copy that goes its own way, in the same memory."""
        connection = self._recorder.connection
        return deepcopy(self, {id(connection): connection})

    def finish(self, truth: Rows, times: np.ndarray) -> Clip:
        recorder = self._recorder
        self._recogniser.finish()
        recorder.flush()
        recorder.change(videos, recorder.video_id, frames=len(times))
        clip = clip_of_memory(recorder.connection, recorder.video_id, truth, LOOSE_IOU)
        return replace(clip, times=lambda frames: times[frames - 1])


def find_returns(files: list[Perceived]) -> Iterator[Arrival]:
    with scratch_memory() as connection:
        matchings = []
        for file in files:
            replay = Replay(connection, file.video.name)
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
        replay = Replay(connection, "fillers")
        for piece, steps in zip(long.video.pieces, long.pieces, strict=True):
            if piece.sequence in fillers:
                replay.play(steps)
        earlier = Matching(replay.finish(long.video.truth_of(fillers), long.video.times))
        for scene in scenes:
            for person in np.union1d(*(file.video.truth_of([scene]).ids for file in files)):
                with undone(connection):
                    yield from _leave_out(int(person), files, connection, [earlier])


def _leave_out(
    person: int, files: list[Perceived], connection: Connection, finished: list[Matching]
) -> Iterator[tuple[int, Arrival]]:
    """Play a scene without one of its people, but first try each part with them in it."""
    scene = sequence_of(person)
    to_come = sum(np.count_nonzero(file.video.truth.ids == person) for file in files)
    for file in files:
        video, replay = file.video, Replay(connection, file.video.name)
        truth = video.truth_of([scene])
        others = truth.ids != person
        for number, piece in enumerate(video.pieces):
            if piece.sequence != scene:
                continue
            start, end = video.offsets[number : number + 2]
            let_in = ~others & (start < truth.frames) & (truth.frames <= end)
            if piece.part and let_in.any():
                with undone(connection):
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


def _tracks_on(steps: list[Step], truth: Rows) -> dict[int, set[int]]:
    """For each true id, the tracks that show that person."""
    in_frame, nearest = defaultdict(list), defaultdict(list)
    for row, frame in enumerate(truth.frames.tolist()):
        in_frame[frame].append(row)
    for update in (update for step in steps for update in step.updates):
        if not isinstance(update, TrackStarted | TrackExtended):
            continue
        if rows := in_frame[update.box.frame]:
            [overlaps] = iou(update.box.edges[None], truth.boxes[rows])
            if overlaps.max() >= TOUCHING:
                nearest[update.track].append(truth.ids[rows[overlaps.argmax()]])
    tracks = defaultdict(set)
    for track, people in nearest.items():
        for person, count in zip(*np.unique(people, return_counts=True), strict=True):
            if count >= TAINTED * len(people):
                tracks[int(person)].add(track)
    return tracks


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
