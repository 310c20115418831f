"""Video files, folders of frames and standard input, as streams of frames."""

from pathlib import Path

from resight.common.errors import ResightError
from resight.common.secrets import is_address
from resight.configs.schema import SourceConfig
from resight.pipeline.sources.container import STANDARD_INPUT
from resight.pipeline.sources.decord_video import DecordVideo
from resight.pipeline.sources.folder import FrameFolder
from resight.pipeline.sources.images import read_image
from resight.pipeline.sources.source import Source, VideoError
from resight.pipeline.sources.video import VideoFile

__all__ = ["Source", "VideoError", "open_source", "read_image"]


def open_source(path: str | Path, config: SourceConfig) -> Source:
    """Open a video file, a folder of frames or `-`, and check that its first frame can be read."""
    if is_address(str(path)):
        raise ResightError("that is the address of a stream, not a file; give it to `Live`")
    path = Path(path).expanduser()
    try:
        if path != STANDARD_INPUT and path.is_dir():
            return FrameFolder(path, config)
        return DecordVideo(path, config) if config.decoder == "decord" else VideoFile(path, config)
    except OSError as error:
        raise ResightError(f"cannot read {path}: {error.strerror}; check the path") from error
