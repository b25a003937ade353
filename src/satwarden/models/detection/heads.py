"""What each channel should read, and within what spread, on the three accounts of `trace.RESIDUALS` and a fourth.

The fourth, the snapshot head, reads only the other channels' present values. It needs no history, so it also works in a
short pass and at another cadence.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from satwarden._packing import Array
from satwarden.models.detection.history import Features
from satwarden.models.detection.programs import Group

# A head has one member for each fold of the training data, which that member never saw.
FOLDS = 4
HIDDEN = 8
# The first hidden unit is linear, so that the network can cheaply redo the regression under its own, robust loss.
_LEAST = np.array([-np.inf] + [0] * (HIDDEN - 1), np.float32)
# Of a head's fields, these serve all channels, and these have the channels on their second axis.
SHARED, CHANNELS_SECOND = ("setting_centre", "setting_gain"), ("bounds", "trust")


class Layers(NamedTuple):
    own: Array  # (channels, FOLDS * HIDDEN, inputs)
    setting: Array  # (channels, FOLDS * HIDDEN, setting inputs)
    bias: Array  # (channels, FOLDS * HIDDEN, 1)
    inner: Array  # (channels, FOLDS, HIDDEN, HIDDEN)
    outer: Array  # (channels, FOLDS, 2, HIDDEN)
    offset: Array  # (channels, FOLDS, 2, 1)

    def __call__(self, own: jax.Array, setting: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A correction to the regression, and the log of the spread, each (channels, FOLDS, frames)."""
        first = self.own @ own + _from_setting(self.setting, setting) + self.bias
        hidden = jnp.maximum(first, np.tile(_LEAST, FOLDS)[:, None]).reshape(len(own), FOLDS, HIDDEN, -1)
        outputs = self.outer @ hidden + self.outer @ jax.nn.relu(self.inner @ hidden) + self.offset
        return outputs[:, :, 0], 5 * jnp.tanh(outputs[:, :, 1] / 5)


class Head(eqx.Module):
    """A ridge regression, which needs little data, corrected by a small network as far as that proved to help."""

    bounds: Array  # (2, channels, inputs, 1): inputs are held to these, or a faulty channel would drag its peers along
    centre: Array  # (channels, inputs, 1)
    gain: Array  # likewise; zero for an input that never varied
    setting_centre: Array  # (setting inputs, 1)
    setting_gain: Array
    linear: Array  # (channels, FOLDS, inputs)
    linear_setting: Array  # (channels, FOLDS, setting inputs)
    intercept: Array  # (channels, FOLDS, 1)
    layers: Layers
    unit: Array  # (channels, 1, 1): the regression's usual error
    trust: Array  # (2, channels, 1, 1), in the network's correction and in its spread
    spread: Array  # (channels, 1, 1)

    def of(self, group: Group) -> Head:
        """The head of just these channels."""

        def part(name: str) -> Array:
            return jax.tree.map(
                lambda each: each[:, group] if name in CHANNELS_SECOND else each[group], getattr(self, name)
            )

        return replace(self, **{name: part(name) for name in vars(self) if name not in SHARED})

    def members(self, own: jax.Array, setting: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Each member's regression, and its network's two outputs."""
        own = (jnp.clip(own, *self.bounds) - self.centre) * self.gain
        setting = (setting - self.setting_centre) * self.setting_gain
        regressed = self.linear @ own + _from_setting(self.linear_setting, setting) + self.intercept
        return regressed, *self.layers(own, setting)

    def __call__(self, own: jax.Array, setting: jax.Array, votes: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Mean and spread (channels, frames), with the members weighted by `votes`."""
        regressed, correction, log_spread = self.members(own, setting)
        mean = regressed + self.trust[0] * self.unit * correction
        spread = self.spread * jnp.exp(self.trust[1] * log_spread)
        return _voted(mean, votes), _voted(spread, votes)


def questions(features: Features, neighbours: Array, group: Group) -> list[tuple[jax.Array, jax.Array]]:
    """For each head: the group's inputs (channels, inputs, frames), and the level from which it predicts the change."""
    level, lagged, recent = features.level[group], features.lagged[group], features.recent[group]
    (channels, frames), peers = level.shape, features.shared[neighbours[group]]
    # The drift head knows where the channel was, so it can do without slow means, which a past fault lingers in.
    brief = peers[:, :, :-1].reshape(channels, -1, frames)
    return [
        (peers.reshape(channels, -1, frames), 0 * level),
        (brief.__array_namespace__().concat([brief, lagged], axis=1), lagged[:, 0]),
        (recent, recent[:, 0]),
        (peers[:, :, 0], 0 * level),
    ]


def _voted(members: jax.Array, votes: jax.Array) -> jax.Array:
    """Term by term, which fuses with what comes before it; a reduction over so short an axis does not."""
    return sum((members[:, fold] * votes[fold] for fold in range(1, FOLDS)), members[:, 0] * votes[0])


def _from_setting(weights: jax.Array, setting: jax.Array) -> jax.Array:
    return (weights.reshape(-1, len(setting)) @ setting).reshape(*weights.shape[:2], -1)
