"""Runs a streaming function over a whole sample, a block at a time, so that one compiled shape serves any length."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from satwarden.models.detection.blocks import EPOCH, padded_to


def sweep(function: Callable, given: tuple, state: Any, rows: Any) -> tuple[Any, Any]:
    """`function` takes what is `given`, a state and a block of rows, and returns a state and rows of outputs."""
    count, given, whole = len(jax.tree.leaves(rows)[0]), jax.device_put(given), None
    for first in range(0, count, EPOCH):
        block = slice(first, first + EPOCH)
        state, outputs = function(*given, state, padded_to(EPOCH, picked(rows, block)))
        whole = put(whole, count, first, outputs)
    return state, whole


def put(whole: Any, count: int, first: Any, part: Any) -> Any:
    """Fills `count` rows in place, as joining the parts at the end would take twice the memory. Start with None."""
    if whole is None:
        whole = jax.tree.map(lambda array: np.empty((count, *array.shape[1:]), array.dtype), part)
    for array, rows in zip(jax.tree.leaves(whole), jax.tree.leaves(part), strict=True):
        array[first : first + len(rows)] = np.asarray(rows)[: count - first]
    return whole


def sweep_some(function: Callable, given: tuple, state: Any, rows: Any, wanted: np.ndarray) -> Any:
    """Like `sweep`, for outputs with frames on their last axis, of which only the `wanted` are kept, in that order."""
    given, (distinct, places), whole = jax.device_put(given), np.unique(wanted, return_inverse=True), None
    for first in range(0, distinct[-1] + 1, EPOCH):
        state, outputs = function(*given, state, padded_to(EPOCH, picked(rows, slice(first, first + EPOCH))))
        if whole is None:
            whole = jax.tree.map(lambda array: np.empty((*array.shape[:-1], len(wanted)), array.dtype), outputs)
        kept = slice(*distinct.searchsorted([first, first + EPOCH]))
        for array, output in zip(jax.tree.leaves(whole), jax.tree.leaves(outputs), strict=True):
            array[..., kept] = np.asarray(output).take(distinct[kept] - first, -1)
    for array in jax.tree.leaves(whole):
        for part in array:  # one by one, which needs no second copy of them all
            part[:] = part.take(places, -1)
    return whole


def picked(arrays: Any, rows: Any) -> Any:
    return jax.tree.map(lambda array: array[rows], arrays)
