"""Runs a streaming function over a whole sample, a block at a time, so that one compiled shape serves any length."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from satwarden.detection.blocks import EPOCH, padded_to


def sweep(function: Callable, given: tuple, state: Any, rows: Any) -> tuple[Any, Any]:
    """`function` takes what is `given`, a state and a block of rows, and returns a state and rows of outputs."""
    count, given, parts = len(jax.tree.leaves(rows)[0]), jax.device_put(given), []
    for first in range(0, count, EPOCH):
        state, outputs = function(*given, state, padded_to(EPOCH, picked(rows, slice(first, first + EPOCH))))
        parts.append(outputs)
    return state, picked(joined(parts), slice(count))


def picked(arrays: Any, rows: Any) -> Any:
    return jax.tree.map(lambda array: array[rows], arrays)


def joined(parts: list) -> Any:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
