"""Weighs the views' statistics against their thresholds, alone and together."""

from __future__ import annotations

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from satwarden.detection.views import by_channel
from satwarden.packing import Array


class Band(NamedTuple):
    """Where each test's statistic may lie. Evidence is 1 at its edge."""

    centre: Array
    width: Array

    def ratio(self, statistics: Array) -> Array:
        return abs(statistics - self.centre) / self.width


class Thresholds(eqx.Module):
    reference: Band  # as calibrated
    groups: Array  # (channels, few): each channel, then those most related to it
    together: Band  # for each group, then for all channels as one

    def evidence(self, ratios: jax.Array) -> jax.Array:
        """Per channel. What a group or the kernel finds goes to the channels in proportion to their own evidence."""
        own = by_channel(ratios).max(-1) + 1e-6
        joint = jnp.maximum(self.pooled(own) - self.together.centre, 0) / self.together.width
        whole = jnp.maximum(joint[:, -1:], ratios[:, -1:]) / own.max(1, keepdims=True)
        return own * jnp.maximum(jnp.maximum(joint[:, :-1] / own[:, self.groups].max(-1), whole), 1)

    def pooled(self, own: Array) -> Array:
        """Weak signs add up. Each counts only up to its threshold, so one loud channel is not taken for many."""
        signs = own.clip(max=1) ** 2
        xp = own.__array_namespace__()
        return xp.concat([signs[:, self.groups].sum(-1), signs.sum(1, keepdims=True)], axis=1)
