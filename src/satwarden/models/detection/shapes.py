"""The shape of a channel's last samples, and its distance to the shapes seen before."""

import jax
import jax.numpy as jnp

from satwarden.models.detection.encoder import DILATIONS, Pairing, mean_of
from satwarden.models.detection.programs import in_groups

# The spaces in which shapes are compared, each with its window. The first three describe the values, the fourth their
# compressed levels, which show the quiet between spikes, and the last holds the encoder's features.
SPACES = {"short": 16, "long": 64, "brief": 4, "quiet": 16, "encoded": 64}
WINDOWS = tuple(SPACES.values())
STATISTICS = 6
PROTOTYPES = 128


def describe(before: jax.Array, value: jax.Array, pair: Pairing, windows: tuple[int, ...]) -> jax.Array:
    """For each window: mean, deviation, least, most, mean step, and late half less early."""
    mean = value
    variance, least, most, step = jnp.zeros_like(mean), mean, mean, jnp.abs(mean - before)
    described = {}
    for dilation in (each for each in DILATIONS if each < max(windows)):
        early, late = pair(mean, dilation)
        mean, variance = (early + late) / 2, mean_of(pair(variance, dilation)) + (late - early) ** 2 / 4
        least, most = jnp.minimum(*pair(least, dilation)), jnp.maximum(*pair(most, dilation))
        step = mean_of(pair(step, dilation))
        described[2 * dilation] = [mean, jnp.sqrt(variance), least, most, step, late - early]
    return jnp.stack([statistic[:, -mean.shape[1] :] for window in windows for statistic in described[window]])


def distance(shapes: jax.Array, bank: jax.Array) -> jax.Array:
    """From each of shapes (channels, spaces, statistics, frames) to the nearest of a bank laid out likewise."""
    return in_groups(lambda group: _nearest(shapes[group], bank[group]), len(shapes), shapes.shape[-1])


def _nearest(shapes: jax.Array, bank: jax.Array) -> jax.Array:
    squares = _squared(shapes[..., None, :], bank[..., None])
    while (half := squares.shape[-2] // 2) >= 8:  # by halves, which compiles to a far quicker loop than one reduction
        squares = jnp.minimum(squares[..., :half, :], squares[..., half:, :])
    return jnp.sqrt(squares.min(-2))


def _squared(shapes: jax.Array, others: jax.Array) -> jax.Array:
    squares = [(shapes[:, :, statistic] - others[:, :, statistic]) ** 2 for statistic in range(STATISTICS)]
    return sum(squares[1:], squares[0])
