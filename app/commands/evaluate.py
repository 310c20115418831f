"""`resight evaluate`: scoring a memory, a tracker's files or a folder of crops."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from resight.app.commands.options import DEFAULT_DB, Settings
from resight.app.output.printer import note, table, write
from resight.common.outputs import check_output
from resight.configs import ResightError, load_config


def evaluate(
    truth: Annotated[
        list[Path],
        Argument(
            metavar="TRUTH...",
            help="MOTChallenge ground truth for each video, or one folder of crops by individual.",
        ),
    ],
    db: Annotated[Path | None, Option(metavar="FILE", help="The memory [resight.db].")] = None,
    tracks: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A tracker's results in place of a memory; one a TRUTH."),
    ] = None,
    video: Annotated[
        list[str] | None,
        Option(metavar="WHICH", help="One a TRUTH [the video beside it]. With --tracks, a path."),
    ] = None,
    label: Annotated[str | None, Option(help="The class to score, or that crops are of.")] = None,
    iou: Annotated[
        float | None, Option(metavar="X", help="From which a box is on a true one [0.5].")
    ] = None,
    fps: Annotated[float | None, Option(metavar="N", help="The frame rate of --tracks.")] = None,
    shared_ids: Annotated[
        bool, Option("--shared-ids", help="An id means the same individual in every file.")
    ] = False,
    config: Annotated[
        str | None, Option("--config", "-c", metavar="PRESET|FILE.yaml", help="For crops.")
    ] = None,
    settings: Settings = None,
    format: Annotated[
        Literal["table", "json"], Option(case_sensitive=False, help="How to print.")
    ] = "table",
    report: Annotated[
        Path | None, Option(metavar="OUT.html", help="Also write a page with plots and mistakes.")
    ] = None,
) -> None:
    """Score tracking and re-identification against ground truth."""
    from resight import evaluation
    from resight.evaluation.clips import IOU
    from resight.evaluation.report import is_report
    from resight.pipeline.detection.motchallenge import truth_in

    if report and not (report.suffix.lower() in (".html", ".htm") and report.parent.is_dir()):
        raise ResightError(f"cannot write {report}; name an .html file in a folder that exists")
    if report:
        check_output(report, "a report", is_report)
    match = IOU if iou is None else iou
    if len(truth) == 1 and truth[0].is_dir() and not truth_in(truth[0]):
        _refuse("crops", db=db, tracks=tracks, video=video, iou=iou, fps=fps, shared_ids=shared_ids)
        job = load_config(config or "default", settings or ())
        result = evaluation.evaluate_crops(truth[0], job, label=label)
    elif tracks:
        _refuse("--tracks", db=db, label=label, config=config, set=settings)
        result = evaluation.evaluate_tracks(
            truth, tracks, video or (), fps=fps, iou=match, shared_ids=shared_ids
        )
    else:
        _refuse("a memory", fps=fps, config=config, set=settings)
        result = evaluation.evaluate_memory(
            truth, db or DEFAULT_DB, video or (), label=label, iou=match, shared_ids=shared_ids
        )

    if report:
        result.write_html(report)
        note(f"Wrote {report}")
    if format == "json":
        write([result.to_json(), "\n"])
        return
    for number, (title, header, rows) in enumerate(result.tables()):
        write(["\n" if number else "", title, "\n", *table(header, rows)])


def _refuse(subject: str, **options: object) -> None:
    """An option that would do nothing is a misunderstanding."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise ResightError(f"--{name.replace('_', '-')} is not for {subject}; leave it out")
