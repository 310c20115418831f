"""Writing the output folder's files so that an interruption damages none."""

from pathlib import Path

from resight.common.outputs import drafting


def write_whole(file: Path, content: bytes) -> None:
    with drafting(file) as draft:
        draft.write_bytes(content)
