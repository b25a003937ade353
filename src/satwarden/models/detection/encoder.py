"""Dilated causal convolutions, run on each channel alone with shared weights.

Channels never mix here, so a head that must not see a channel just leaves out its features.
"""

from __future__ import annotations

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp

from satwarden._packing import Array

WIDTH = 8
DILATIONS = (1, 2, 4, 8, 16, 32)
WINDOW = sum(DILATIONS) + 1
SHARED = 2  # features that other channels' heads may read
EMBEDDING = 16
_POOLED_FROM = 16  # the layers from this dilation on are averaged over for the embedding

# Given a series and a dilation: each place's older partner, and the place itself.
Pairing = Callable[[jax.Array, int], tuple[jax.Array, jax.Array]]


class Encoder(eqx.Module):
    lift: Array  # (2, WIDTH)
    kernels: Array  # (layers, 2 * WIDTH, WIDTH)
    biases: Array  # (layers, WIDTH)
    projection: Array  # (channels, WIDTH, EMBEDDING)

    def __call__(self, level: jax.Array, step: jax.Array, pair: Pairing) -> tuple[jax.Array, jax.Array]:
        """Features, and features pooled over the window, each on a new first axis. `pair` knows the axis of time."""
        features = pooled = _dense(self.lift, jnp.stack([jnp.arcsinh(level), step]))
        for kernel, bias, dilation in zip(self.kernels, self.biases, DILATIONS, strict=True):
            # Weighed before they are paired, which spares a copy of the pairs.
            as_older, as_newer = jnp.split(_dense(jnp.hstack(jnp.split(kernel, 2)), features), 2)
            mixed = pair(as_older, dilation)[0] + pair(as_newer, dilation)[1]
            features = pair(features, dilation)[1] + jnp.tanh(mixed + bias.reshape(-1, *[1] * level.ndim))
            pooled = mean_of(pair(pooled, dilation)) if dilation >= _POOLED_FROM else features
        return features, pooled

    def embed(self, pooled: jax.Array) -> jax.Array:
        """From (channels, WIDTH, windows), one vector for the whole spacecraft in each window."""
        return jnp.einsum("cwt,cwe->te", pooled, self.projection) / len(pooled) ** 0.5


def _dense(weights: jax.Array, features: jax.Array) -> jax.Array:
    return (weights.T @ features.reshape(len(features), -1)).reshape(-1, *features.shape[1:])


def mean_of(pair: tuple[jax.Array, jax.Array]) -> jax.Array:
    return (pair[0] + pair[1]) / 2


def last_only(series: jax.Array, dilation: int) -> tuple[jax.Array, jax.Array]:
    """For (features, time, ...): computes just the last place of a window, at a quarter of the cost of them all."""
    return series[:, ::2], series[:, 1::2]


def streaming(age: jax.Array) -> Pairing:
    """For (..., channels, time): computes every place. One too soon after a break, by `age`, is its own partner."""

    def pair(series: jax.Array, dilation: int) -> tuple[jax.Array, jax.Array]:
        older, newer = series[..., :-dilation], series[..., dilation:]
        channels, places = newer.shape[-2:]
        return jnp.where(age[:channels, -places:] >= dilation, older, newer), newer

    return pair


def newest(age: jax.Array) -> Pairing:
    """Like `streaming`, but computes just the last place, which is all that a single new frame needs."""

    def pair(series: jax.Array, dilation: int) -> tuple[jax.Array, jax.Array]:
        pairs = series[..., -WINDOW // dilation :]
        older, newer = pairs[..., ::2], pairs[..., 1::2]
        ages = age[: newer.shape[-2], 2 * dilation - 1 - WINDOW :: 2 * dilation]
        return jnp.where(ages >= dilation, older, newer), newer

    return pair
