"""Know a recording by its content, in a time that does not grow with its length."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

BLOCK_BYTES = 64 * 1024
END_BLOCKS = 512  # read at each end of a file, where containers keep the index of every frame
SPREAD_BLOCKS = 1024  # read at even steps between the ends
SPREAD_FRAMES = 64  # of a folder, read whole


def fingerprint_file(path: Path) -> str:
    """Hash all of a file of up to 128 MiB; of a larger one, its size and 128 MiB of samples."""
    size = path.stat().st_size
    offsets = range(0, size, BLOCK_BYTES)
    between = _spread(offsets[END_BLOCKS:-END_BLOCKS], SPREAD_BLOCKS)
    digest = hashlib.sha256(f"{size}:".encode())
    with path.open("rb") as file:
        for offset in sorted({*offsets[:END_BLOCKS], *between, *offsets[-END_BLOCKS:]}):
            file.seek(offset)
            digest.update(file.read(BLOCK_BYTES))
    return digest.hexdigest()


def fingerprint_frames(paths: Sequence[Path]) -> str:
    """Hash the size of every frame's file, and the content of a sample of them."""
    digest = hashlib.sha256(",".join(str(path.stat().st_size) for path in paths).encode())
    for index in _spread(range(len(paths)), SPREAD_FRAMES):
        digest.update(fingerprint_file(paths[index]).encode())
    return digest.hexdigest()


def _spread(items: range, count: int) -> Sequence[int]:
    """Pick `count` of the items at even steps, the first and the last included."""
    if len(items) <= count:
        return items
    return [items[step * (len(items) - 1) // (count - 1)] for step in range(count)]
