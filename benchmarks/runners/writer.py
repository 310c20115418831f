"""How many hours of video does the one writer absorb in an hour?

    python -m benchmarks.runners.writer ../shared/data

A sequence is perceived once. Its steps are then played into one memory again and again, each time
as another video, as they would come from a cluster: unpacked, judged, written and committed with a
checkpoint. The same people return in every pass, so their histories grow as fast as they can.
"""

import hashlib
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.support.caching import cached_embedders
from benchmarks.support.sequences import SEQUENCES, Footage, parser_for
from resight.memory import Memory
from resight.pipeline import Pipeline
from resight.pipeline.runners.file import Results, run_file
from resight.pipeline.runners.file_start import FileRequest
from resight.pipeline.runners.ray.worker import Chunk
from resight.pipeline.session import Session
from resight.pipeline.sources import Source
from resight.pipeline.tracklets import Perceiver
from resight.pipeline.updates import Step


def perceive(pipeline: Pipeline, video: Source) -> list[Step]:
    perceiver = pipeline.perceiver(pipeline.detectors.specs())
    steps = [perceiver.observe(*detected) for detected in pipeline.detectors.over(video.frames())]
    return [*steps, perceiver.finish()]


def absorb(pipeline: Pipeline, video: Source, chunk: Chunk) -> None:
    """What `RayRunner.loop` does with a video of one chunk."""

    def loop(_: Perceiver, session: Session) -> Results:
        *steps, last = chunk.steps()
        session.apply_all(steps)
        yield session.finish(last)

    # Each pass has to count as other footage.
    video.fingerprint = hashlib.sha256(video.fingerprint.encode()).hexdigest()
    video.checksums = video.checksums + 1
    run_file(pipeline, FileRequest(video), lambda _: None, lambda _: None, loop)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--sequence", choices=SEQUENCES, default="terrace")
    parser.add_argument("--passes", type=int, default=12)
    parser.add_argument("--schedule", default="adaptive")
    args = parser.parse_args()
    footage, sequence = Footage(args.data, args.cache), SEQUENCES[args.sequence]
    config = footage.config("classes=person", f"detector.schedule={args.schedule}")
    video = footage.video(sequence)

    detector = footage.cached_detector(sequence.name, video, config)
    with TemporaryDirectory() as folder, cached_embedders(config, args.cache) as embedders:
        db = Path(folder, "writer.db")
        pipeline = Pipeline(config, db, detectors=[detector], embedders=embedders)
        steps = perceive(pipeline, video)
        chunk, seconds = Chunk(steps), steps[-1].time
        updates = sum(len(step.updates) for step in steps)
        print(f"{seconds:.0f} s of video: {updates:,} updates, {len(chunk.packed) / 1e6:.1f} MB")

        print("passes  times real time  by CPU time")
        done = 0
        for passes in sorted({1, args.passes // 3 or 1, args.passes}):
            began, spent = time.perf_counter(), time.process_time()
            for _ in range(passes - done):
                absorb(pipeline, video, chunk)
            run = (passes - done) * seconds
            wall, cpu = run / (time.perf_counter() - began), run / (time.process_time() - spent)
            print(f"{done + 1:3}-{passes:<3} {wall:15.0f} {cpu:12.0f}", flush=True)
            done = passes
        [(boxes,)] = Memory(db).sql("SELECT count(*) FROM boxes")[1]
        print(f"{boxes:,} boxes stored; faults: {Memory(pipeline.db).check()}")


if __name__ == "__main__":
    main()
