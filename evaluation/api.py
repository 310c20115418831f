"""The three things that can be evaluated: a memory, a tracker's files, a folder of crops."""

from collections.abc import Sequence
from pathlib import Path

from resight.configs import Config, ResightError, load_config
from resight.evaluation.clips import IOU, clip_of_file, read_truth
from resight.evaluation.crop_trials import CropTrials, embed_crops, scratch_memory, smaller
from resight.evaluation.crops import FOLDS, VIEWS, deal, find_crops
from resight.evaluation.report import Report
from resight.evaluation.stored import clip_of_memory
from resight.memory.queries.footage import video_rows
from resight.memory.queries.lookup import WhichVideo, find_video
from resight.memory.store import Connection
from resight.memory.store.database import reader
from resight.models.interface import BasicEmbedder
from resight.models.own import OwnEmbedder
from resight.models.progress import working
from resight.pipeline.detection.motchallenge import sequence_folder, truth_in
from resight.pipeline.tracklets import Embedders

Paths = str | Path | Sequence[str | Path]


def evaluate_memory(
    truth: Paths,
    db: str | Path = "resight.db",
    videos: WhichVideo | Sequence[WhichVideo] = (),
    *,
    label: str | None = None,
    iou: float = IOU,
    shared_ids: bool = False,
) -> Report:
    """Score a memory's `videos` against a ground-truth file each.

    Without `videos`, each file takes the video that lies beside it, or the memory's only one.
    With `shared_ids`, a true id means the same individual in every file.
    """
    files = _truth_files(truth)
    named = _one_each(videos, files, "video")
    with reader(Path(db).expanduser()).connect() as connection:
        ids = [_video_of(connection, *pair) for pair in zip(files, named, strict=True)]
        if len(set(ids)) < len(ids):
            raise ResightError("two ground-truth files are for one video; give each its --video")
        as_run = sorted(zip(ids, files, strict=True))
        clips = [clip_of_memory(connection, n, read_truth(f), iou, label) for n, f in as_run]
        return Report.of_clips(clips, shared_ids)


def evaluate_tracks(
    truth: Paths,
    tracks: Paths,
    videos: Paths = (),
    *,
    fps: float | None = None,
    iou: float = IOU,
    shared_ids: bool = False,
) -> Report:
    """Score any tracker's MOTChallenge files, in order, against a ground-truth file each.

    The frame rate is `fps`, or else that of the sequence's seqinfo.ini or of the video, which also
    supplies the pictures. With `shared_ids`, true ids and the tracker's hold across the files.
    """
    files = _truth_files(truth)
    results, sources = _one_each(tracks, files, "tracks"), _one_each(videos, files, "video")
    clips = []
    for file, result, source in zip(files, results, sources, strict=True):
        if result is None:
            raise ResightError("there are no tracks to score; give a file for each ground truth")
        video = None if source is None else Path(source).expanduser()
        clips.append(clip_of_file(file, Path(result).expanduser(), video, fps, iou))
    return Report.of_clips(clips, shared_ids)


def evaluate_crops(
    folder: str | Path,
    config: Config | str | Path = "default",
    *,
    label: str | None = None,
    embedder: BasicEmbedder | None = None,
    folds: int = FOLDS,
    views: int = VIEWS,
) -> Report:
    """Play crops, in a folder for each individual, through a memory made for the purpose.

    `label` chooses the embedder, unless the caller gives their own `embedder`. Without a label
    the crops are of the config's class, if it has one.
    """
    config = config if isinstance(config, Config) else load_config(config)
    label = (label or (config.classes[0] if len(config.classes) == 1 else "object")).casefold()
    dealt = list(deal(find_crops(Path(folder).expanduser()), folds, views))
    chosen = OwnEmbedder(embedder) if embedder else Embedders(config).for_label(label)
    if not chosen:
        raise ResightError("crops have no query embeddings; choose another embedder")
    arrivals, earlier = [], []
    with working(f"Playing the crops of {folder}", len(dealt)) as advance, scratch_memory() as db:
        player = CropTrials(db, label, chosen.space, embed_crops(chosen, dealt))
        for fold in dealt:
            arrivals += player.play(fold)
            earlier += [arrival for part in smaller(fold) for arrival in player.play(part)]
            advance(1)
    return Report.of_arrivals([str(folder)], ("first", "final"), arrivals, earlier)


def _words(given: WhichVideo | Sequence[WhichVideo]) -> list[str]:
    return [str(one) for one in ([given] if isinstance(given, int | str | Path) else given)]


def _truth_files(truth: Paths) -> list[Path]:
    paths = [Path(path).expanduser() for path in _words(truth)]
    if not paths:
        raise ResightError("there is no ground truth; give a MOTChallenge file")
    return [truth_in(path) or path for path in paths]


def _one_each(
    given: WhichVideo | Sequence[WhichVideo], files: Sequence[Path], option: str
) -> Sequence[str | None]:
    """As many as there are files of truth, or None for each."""
    if not (words := _words(given)):
        return [None] * len(files)
    if len(words) != len(files):
        raise ResightError(
            f"{len(files)} ground truth and {len(words)} --{option} do not pair up; "
            "give one for each, in the same order"
        )
    return words


def _video_of(connection: Connection, truth: Path, which: WhichVideo | None) -> int:
    if which is None:
        folder = sequence_folder(truth)
        stored = video_rows(connection)
        beside = [v.id for v in stored if v.path and folder in (Path(v.path), Path(v.path).parent)]
        which = beside[0] if len(beside) == 1 else None
    return find_video(connection, which).id
