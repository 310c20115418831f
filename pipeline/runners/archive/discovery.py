"""From folders and patterns to the videos in them, in recording order."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from resight.configs.schema import SourceConfig
from resight.pipeline.rendering.encoding import RENDER, is_tagged_as
from resight.pipeline.sources import container
from resight.pipeline.sources.folder import is_sequence, natural_order
from resight.pipeline.sources.source import start_clock
from resight.pipeline.sources.video import SUFFIXES


def find_videos(given: Iterable[str | Path], config: SourceConfig) -> list[Path]:
    """Each once. Dated ones are sorted by date, and the others keep their places."""
    named = [Path(each).expanduser() for each in given]
    found = dict.fromkeys(video for each in named for video in _expand(each, config))
    if len(named) == 1 and list(found) == named:  # nothing to sort or to leave out
        return named
    tags = {path: container.read_tags(path) for path in found}
    # A render that was saved among the footage would count everyone in it again.
    renders = {path for path in found if is_tagged_as(RENDER, tags[path])} - set(named)
    paths = [path for path in found if path not in renders]
    starts = {path: start_clock(config, container.recorded_date(tags[path])) for path in paths}
    dates = {path: start for path, start in starts.items() if start}
    by_date = iter(sorted(dates, key=dates.__getitem__))
    return [next(by_date) if path in dates else path for path in paths]


def _expand(path: Path, config: SourceConfig) -> list[Path]:
    """What gives no videos stays as it is, to be reported in its turn."""
    if path == container.STANDARD_INPUT:
        return [path]
    if os.path.lexists(path) or not glob.has_magic(str(path)):
        return (os.path.isdir(path) and list(_videos_in(path, config, set()))) or [path]  # noqa: PTH112
    matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207  # it may be absolute
    suffixes = {*SUFFIXES, path.suffix.lower()} - {""}
    videos: list[Path] = []
    for match in sorted(matches, key=lambda each: list(map(natural_order, each.parts))):
        if match.is_dir():
            videos += _videos_in(match, config, set())
        elif match.suffix.lower() in suffixes:
            videos.append(match)
    return videos or [path]


def _videos_in(folder: Path, config: SourceConfig, visited: set[Path]) -> Iterator[Path]:
    """The video files at any depth, and the folders of frames that have no video files."""
    if folder.resolve() in visited:  # by way of a link
        return
    visited.add(folder.resolve())
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
        files = {e for e in entries if e.suffix.lower() in SUFFIXES and not e.is_dir()}
        whole = not files and is_sequence(folder, config)
    except OSError:
        whole = True
    if whole:
        yield folder
        return
    for entry in sorted(entries, key=lambda entry: (natural_order(entry.name), entry.name)):
        if entry in files:
            yield entry
        elif entry.is_dir():
            yield from _videos_in(entry, config, visited)
