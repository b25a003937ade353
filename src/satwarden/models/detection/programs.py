"""Keeps compiled programs cheap: their calls, for a single frame, and their memory, for thousands of channels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from satwarden._accelerator import quick_jit

Group = jax.Array | np.ndarray | slice  # of channels
_VALUES_IN_A_GROUP = 2048  # channels times frames
_FEW_GROUPS = 4  # are quicker all at once


def in_groups(function: Callable[[Group], Any], channels: int, frames: int) -> Any:
    """Joins what `function` gives for a few channels at a time, so that its intermediate results stay in the cache."""
    size = max(_VALUES_IN_A_GROUP // frames, 1)
    if channels <= _FEW_GROUPS * size:
        return function(slice(None))
    parts = jax.lax.map(function, np.resize(np.arange(channels), (-(-channels // size), size)))
    return jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:])[:channels], parts)


def compiled(function: Callable, module: Any) -> Callable:
    # Flattened once: walking the module at every call would cost more than a frame does.
    leaves, structure = jax.tree.flatten(jax.device_put(module))
    return partial(_call, function, structure, leaves)


@partial(quick_jit, static_argnums=(0, 1))
def _call(function: Callable, structure: Any, leaves: list, *arguments: Any) -> Any:
    return function(jax.tree.unflatten(structure, leaves), *arguments)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Bundle:
    """Small arrays with a row for each frame, as one. A program pays for each array that it returns."""

    values: jax.Array  # single precision
    structure: Any = field(metadata={"static": True})
    parts: tuple = field(metadata={"static": True})  # each array's first and last column, shape and type

    @staticmethod
    def of(arrays: Any) -> Bundle:
        leaves, structure = jax.tree.flatten(arrays)
        rows = [leaf.reshape(len(leaf), -1) for leaf in leaves]
        ends = pairwise(accumulate((each.shape[1] for each in rows), initial=0))
        parts = tuple((*end, (-1, *leaf.shape[1:]), leaf.dtype) for end, leaf in zip(ends, leaves, strict=True))
        return Bundle(jnp.hstack(rows, dtype=np.float32), structure, parts)

    def fetched(self, frames: int) -> Any:
        """The first rows of each, as NumPy arrays."""
        values = np.asarray(self.values)[:frames]
        return self.structure.unflatten(
            [values[:, first:end].reshape(shape).astype(kind, copy=False) for first, end, shape, kind in self.parts]
        )
