"""Vectors that are compared by their cosine."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def unit(vectors: NDArray[Any]) -> NDArray[Any]:
    """(..., D) of unit length. One of zeros stays so."""
    return vectors / np.sqrt((vectors**2).sum(-1, keepdims=True) + 1e-12)
