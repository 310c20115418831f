"""`resight run`: choosing between files and live cameras."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from resight.app.commands.options import ConfigName, Settings
from resight.app.commands.run_cameras import as_cameras, watch
from resight.app.commands.run_files import run_batch
from resight.app.output.event_log import event_log
from resight.configs import ResightError, load_config
from resight.memory.store.files import reserved_paths


def run(
    videos: Annotated[
        list[str] | None,
        Argument(
            metavar="VIDEO...",
            help="Files, folders, patterns, or - for standard input. Or cameras: rtsp:// and "
            "http:// addresses, webcam:0 or pipes, each with NAME= before it if you like.",
        ),
    ] = None,
    config: ConfigName = "default",
    db: Annotated[Path | None, Option(metavar="FILE", help="The memory [resight.db].")] = None,
    settings: Settings = None,
    detections: Annotated[
        Path | None, Option(metavar="DET.txt", help="MOTChallenge boxes, in place of a detector.")
    ] = None,
    events: Annotated[
        Path | None, Option(metavar="FILE|-", help="Add events to this file, as JSON Lines.")
    ] = None,
    render: Annotated[
        Path | None, Option(metavar="OUT.mp4", help="Draw the ids and verdicts on a copy.")
    ] = None,
    redo: Annotated[bool, Option("--redo", help="Replace a video's earlier results.")] = False,
    unforget: Annotated[
        bool, Option("--unforget", help="Store again what was forgotten of these videos.")
    ] = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Perceive on this Ray cluster, auto or local.")
    ] = None,
) -> None:
    """Track the objects in videos, and say of each whether it is new or seen before."""
    from resight.pipeline import Archive, Live, Pipeline
    from resight.pipeline.rendering import check_render

    job = load_config(config, [*(settings or ()), *([f"ray.address={ray!r}"] if ray else ())])
    pipeline = Pipeline(job, db)
    arguments = videos or list(map(str, job.videos))
    if not arguments and not any(camera.url for camera in job.cameras.values()):
        raise ResightError("no video to run; name one, or list `videos` or `cameras` in the config")

    for_files = detections or render or redo or unforget or ray
    cameras = arguments and as_cameras(arguments, job, may_drop=not for_files)
    if cameras or not arguments:
        if for_files:
            raise ResightError(
                "--detections, --render, --redo, --unforget and --ray are not for live cameras"
            )
        live = Live(pipeline, cameras or None)
        with event_log(events, reserved_paths(pipeline.db)) as log:
            raise Exit(0 if watch(live, log) else 2)

    archive = Archive(pipeline, arguments, redo=redo, unforget=unforget)
    if len(archive.paths) > 1 and (detections or render):
        raise ResightError("--detections and --render take one video; run each on its own")
    others = reserved_paths(pipeline.db) | dict.fromkeys(archive.paths, "video")
    if detections:
        archive.detections[archive.paths[0]] = detections
        others[detections] = "detections file"
    if render:
        check_render(archive.paths[0], render.expanduser(), pipeline.db)
        others[render.expanduser()] = "render"
    with event_log(events, others) as log:
        raise Exit(0 if run_batch(pipeline, archive, log, render) else 2)
