"""The learned, frozen part of detection: frames in, signals out."""

from __future__ import annotations

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from satwarden._packing import Array
from satwarden.models.detection import shapes
from satwarden.models.detection.encoder import WINDOW, Encoder
from satwarden.models.detection.heads import Head, questions
from satwarden.models.detection.history import LAG, Features, History, Scaling, advance
from satwarden.models.detection.inputs import Frames
from satwarden.models.detection.programs import Group, in_groups
from satwarden.models.detection.regimes import Placement, Regimes
from satwarden.trace import RESIDUALS

# Samples after a break before each head's own inputs exist.
READY_AT = (0, LAG, LAG, 0)
MODES = 16  # that are told apart. A spacecraft with more has some counted as one


class Signals(NamedTuple):
    """Each is (frames, channels, ...), but for the last three."""

    fresh: Array
    age: Array
    level: Array
    height: Array  # the level: 1 at the top of the training range, 0 at its median and -1 at its bottom
    move: Array
    expected_level: Array
    expected: Array  # scaled
    spread: Array
    residuals: Array  # zero where a head is not ready
    snapshot: Array  # the residual of the snapshot head; zero where a model has none
    young: Array  # so soon after a break that the snapshot head stands in for the peers head
    excess: Array  # beyond the training range, in such ranges
    repeats: Array
    shapes: Array
    distances: Array  # to the frozen prototypes; zero until the window is full
    placement: Placement
    settled: Array  # (frames,): the embedding's windows are full
    mode: Array  # (frames,): a number for the context


class Perception(eqx.Module):
    scaling: Scaling
    encoder: Encoder
    neighbours: Array  # (channels, few): the channels that explain each one best
    reliance: Array  # (heads with neighbours, channels, few): how far a head is off without each of them
    heads: tuple[Head, ...]
    votes: Array  # (FOLDS,)
    finest: Array  # (channels,): the least spread, from the channel's resolution
    bounds: Array  # (2, channels): the scaled training range
    prototypes: Array
    regimes: Regimes

    def __call__(self, history: History, frames: Frames) -> tuple[History, Signals]:
        history, features = advance(self.encoder, self.scaling, history, frames)
        age, scaled = features.age.T, features.scaled.T
        excess = scaled - jnp.clip(scaled, *self.bounds)
        means, spreads = self._predict(features, self._suspicion(frames, excess).T)
        has_snapshot = len(self.heads) > len(RESIDUALS)
        young = (features.age < WINDOW) & has_snapshot
        means, spreads = (each.at[0].set(jnp.where(young, each[-1], each[0])) for each in (means, spreads))
        residuals = ((features.level - means) / spreads).T
        low, mean, high = (self.scaling.scaled((means[0] + far * spreads[0]).T) for far in (-3, 0, 3))
        # A jump cannot be scored while a missed change of mode could explain it.
        ready = (age[..., None] >= jnp.array(READY_AT[: len(RESIDUALS)])).at[..., -1].min(~frames.unsure[:, None])
        distances = shapes.distance(features.shapes, self.prototypes)
        bottom, top = (jnp.abs(self.scaling.level(jnp.float32(end))) + self.finest for end in (0, 1))
        flags = frames.scaled[:, len(self.finest) :] > 0.5
        return history, Signals(
            fresh=features.fresh.T,
            age=age,
            level=features.level.T,
            height=features.level.T / jnp.where(features.level.T > 0, top, bottom),
            move=features.move.T,
            expected_level=means[0].T,
            expected=mean,
            spread=(high - low) / 6,
            residuals=ready * residuals[..., : len(RESIDUALS)],
            snapshot=residuals[..., -1] * has_snapshot,
            young=young.T,
            excess=excess,
            repeats=features.repeats.T,
            shapes=jnp.moveaxis(features.shapes, -1, 0),
            distances=(age[..., None] >= jnp.array(shapes.WINDOWS)) * jnp.moveaxis(distances, -1, 0),
            placement=self.regimes.place(self.encoder.embed(features.pooled)),
            settled=((age >= WINDOW) & ~frames.absent).mean(1) > 0.9,
            mode=(flags * jnp.arange(1, flags.shape[1] + 1)).sum(1) % MODES,
        )

    def _suspicion(self, frames: Frames, excess: jax.Array) -> jax.Array:
        """From 0 to 1: how poor a witness each channel is. A held value may be off by a step for each missed sample."""
        missed = (jnp.exp(frames.skipped) - 1) * jnp.isnan(frames.scaled[:, : len(self.finest)])
        return jnp.where(frames.absent, 1, jnp.maximum(jnp.abs(2 * excess), missed * self.scaling.step).clip(max=1))

    def _predict(self, features: Features, suspect: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Means and spreads (heads, channels, frames).

        A neighbour that is late, silent or out of its range widens the spread by up to as much as it used to explain.
        """
        doubts = [*((suspect[self.neighbours] * self.reliance[..., None]) ** 2).sum(2)]
        doubts.insert(2, 0)  # the past head has no neighbours

        def answer(group: Group) -> list[tuple[jax.Array, jax.Array]]:
            asked, answers = questions(features, self.neighbours, group), []
            for head, (inputs, anchor) in zip(self.heads, asked, strict=False):
                change, spread = head.of(group)(inputs, features.setting, self.votes)
                answers.append((anchor + change, spread))
            return answers

        means, spreads = zip(*in_groups(answer, *features.level.shape), strict=True)
        spreads = tuple(
            jnp.sqrt(spread**2 + self.finest[:, None] ** 2 + doubt)
            for spread, doubt in zip(spreads, doubts, strict=False)
        )
        return jnp.stack(means), jnp.stack(spreads)
