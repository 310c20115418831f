"""Writing the output folder's files so that an interruption damages none."""

from pathlib import Path


def write_whole(file: Path, content: bytes) -> None:
    draft = file.with_name(f".{file.name}.partial")
    draft.write_bytes(content)
    draft.replace(file)
