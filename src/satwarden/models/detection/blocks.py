"""Frames pass through compiled programs in blocks of a few fixed sizes."""

from typing import Any

import jax
import numpy as np

from satwarden.models.detection.inputs import Frames

# Baselines adapt after every this many of a satellite's frames. No block spans that moment, so chunking cannot move it.
EPOCH = 128
SIZES = (1, 16, EPOCH)


def fitted(frames: Frames) -> Frames:
    """Padded to the least of the compiled sizes that holds them."""
    return padded_to(next(size for size in SIZES if size >= len(frames.scaled)), frames)


def padded_to(size: int, rows: Any) -> Any:
    """Rows filled up with frames in which nothing is sampled."""

    def pad(array: np.ndarray, value: float = 0) -> np.ndarray:
        missing = size - len(array)
        return np.concatenate([array, np.full((missing, *array.shape[1:]), value, array.dtype)]) if missing else array

    if isinstance(rows, Frames):
        return rows if len(rows.scaled) == size else Frames(pad(rows.scaled, np.nan), *map(pad, rows[1:]))
    return pad(rows) if isinstance(rows, np.ndarray) else jax.tree.map(pad, rows)
