"""Vectors that are compared by their cosine, and the names of their spaces."""

import re
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resight.common.errors import ResightError
from resight.configs.schema import CropEmbedderName

OWN_PREFIX = "own-"
_BUILT_IN_SPACE = re.compile(f"({'|'.join(get_args(CropEmbedderName))})-[0-9a-f]{{16}}")


def unit(vectors: NDArray[Any]) -> NDArray[Any]:
    """(..., D) of unit length. One of zeros stays so."""
    return vectors / np.sqrt((vectors**2).sum(-1, keepdims=True) + 1e-12)


def own_space(name: object) -> str:
    """The stored name of a caller's space. A built-in embedder's keeps the name that it has."""
    if not isinstance(name, str) or not name.strip():
        raise ResightError(
            f"the space of these vectors is {name!r}; give the model that made them a name, "
            "such as space='cow-net-v2'"
        )
    return name if is_own_space(name) or _BUILT_IN_SPACE.fullmatch(name) else OWN_PREFIX + name


def is_own_space(space: str) -> bool:
    return space.startswith(OWN_PREFIX)


def checked_vectors(vectors: ArrayLike, count: int) -> NDArray[np.float32]:
    """A caller's vectors, as (count, D) of unit length."""
    try:
        rows = np.asarray(vectors, np.float64)
    except TypeError, ValueError, RuntimeError:  # torch raises the last for one with a gradient
        raise ResightError("vectors must be an array of numbers, all of one length") from None
    if not count and not rows.size:
        return np.empty((0, rows.shape[1] if rows.ndim == 2 else 0), np.float32)
    if rows.ndim != 2 or len(rows) != count or rows.shape[1] < 2:
        raise ResightError(f"vectors have the shape {rows.shape}; give ({count}, D), with D from 2")
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise ResightError("a vector is all zeros, or holds NaN or infinity; it cannot be compared")
    return (rows / lengths).astype(np.float32)
