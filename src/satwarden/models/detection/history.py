"""What each channel's past says at each frame.

A channel moves on only when it is sampled, so windows count its own samples whatever the frame rate.
"""

from __future__ import annotations

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from satwarden._packing import Array
from satwarden.models.detection import encoder, shapes
from satwarden.models.detection.encoder import Encoder, Pairing, mean_of
from satwarden.models.detection.inputs import Frames

LAG = 16  # how long ago the drift head saw the channel, and how many samples the past head reads
TAIL = encoder.WINDOW + 1
_LAGGED_MEANS = 3
_OLDEST = 2**20
_CONTEXT_FEATURES = 7  # of each column: its level, its last step, three means and two slow means
_WARMING = np.array([4.0, 32.0, 256.0], np.float32)


class Scaling(eqx.Module):
    """Levels are linear near a channel's usual values and logarithmic far out, so spikes do not hide the quiet."""

    centre: Array
    knee: Array
    gain: Array
    step: Array  # the usual change of level between samples
    slow_spans: Array  # (2,), in samples: about an orbit and a day, where the training data is long enough

    def level(self, scaled: jax.Array) -> jax.Array:
        return jnp.arcsinh((scaled - self.centre) / self.knee) * self.gain

    def scaled(self, level: jax.Array) -> jax.Array:
        return jnp.sinh(jnp.clip(level / self.gain, -20, 20)) * self.knee + self.centre

    def steps(self, change: jax.Array) -> jax.Array:
        return jnp.arcsinh(change / self.step)


class History(NamedTuple):
    tail: Array  # (columns, TAIL): the last samples
    ages: Array  # (columns, TAIL): how many samples after a break each came
    digests: Array  # (channels, features, LAG + 1): the longer means and learned features, at the last samples
    slow: Array  # (2, columns): slow means
    repeats: Array  # (columns,): how long the value has not changed

    @staticmethod
    def empty(channels: int, columns: int) -> History:
        tail, slow = np.zeros((columns, TAIL), np.float32), np.zeros((2, columns), np.float32)
        digests = np.zeros((channels, _LAGGED_MEANS + encoder.WIDTH, LAG + 1), np.float32)
        return History(tail, tail.astype(np.int32), digests, slow, slow[0])


class Features(NamedTuple):
    """Each is (channels, ..., frames), as of the channel's last sample, but for `setting`.

    Time comes last because every other axis is too short for the processor's vector units.
    """

    level: Array
    move: Array  # the level less its mean over the last 16 samples
    shared: Array  # for other channels' heads; the last is a slow mean
    lagged: Array  # for the drift head; the first is the level that it predicts a change from
    recent: Array  # for the past head; likewise
    setting: Array  # (inputs, frames): context, commands and the time since a break
    pooled: Array
    shapes: Array
    scaled: Array
    fresh: Array
    age: Array
    repeats: Array


def advance(network: Encoder, scaling: Scaling, history: History, frames: Frames) -> tuple[History, Features]:
    channels, fresh = len(scaling.centre), ~jnp.isnan(frames.scaled.T)
    count = jnp.cumsum(fresh, 1)
    age = _since(frames.restart.T & fresh, count, history.ages[:, -1:])
    series, ages = _appended(history.tail, frames.scaled.T, fresh), _appended(history.ages, age, fresh)

    kept = count[:, -1:] + jnp.arange(TAIL)
    tail, tail_ages = jnp.take_along_axis(series, kept, 1), jnp.take_along_axis(ages, kept, 1)
    frame_count, pair = fresh.shape[1], encoder.streaming(ages)
    if frame_count == 1:
        series, ages, pair = tail, tail_ages, encoder.newest(tail_ages)

    def at_frames(by_sample: jax.Array, back: int = 0) -> jax.Array:
        """From (features, channels, samples) to (channels, features, frames), as of `back` samples ago."""
        new = by_sample[..., -back - frame_count - 1 : -back or None].swapaxes(0, 1)
        if frame_count == 1:
            return new[..., -1:]
        return jax.lax.cond(  # the branch also keeps XLA from working out all that went before inside the gather
            fresh[: len(new)].all(),
            lambda: new[..., 1:],
            lambda: jnp.take_along_axis(new, count[: len(new), None], 2, mode="promise_in_bounds"),
        )

    own, adjacent = scaling.level(series[:channels].T).T, encoder.streaming(ages)
    before, level = adjacent(jnp.concatenate([own, series[channels:]]), 1)
    learned, pooled = network(level[:channels], scaling.steps((level - before)[:channels].T).T, pair)
    means = _means(before, level, pair)
    lags = jnp.stack([own[:, LAG - lag : -lag] for lag in range(1, LAG + 1)])
    new = jnp.concatenate([means[-_LAGGED_MEANS:, :channels], learned])[..., -frame_count:]
    digests = jnp.concatenate([history.digests, new.swapaxes(0, 1)], 2)
    last_digests = jnp.take_along_axis(digests, kept[:channels, None, : LAG + 1], 2, mode="promise_in_bounds")
    digests = (last_digests if frame_count == 1 else digests).swapaxes(0, 1)

    now, scaled = at_frames(means), at_frames(series[None])[:, 0]
    # Clipped, or a spike would linger in the slow means for hours.
    tame = scaled.at[:channels].set(scaling.level(scaled[:channels].T.clip(0, 1)).T)
    slow, slows = _slow_means(scaling, history.slow, tame.T, fresh.T, age.T)
    changed = scaled != jnp.hstack([history.tail[:, -1:], scaled[:, :-1]])
    repeats = _since(changed, count, history.repeats[:, None])
    context = jnp.concatenate([now[channels:], slows.T[channels:]], 1)
    own_slow, skipped = slows.T[:channels], frames.skipped.T[:, None]
    shared = [now[:channels], at_frames(learned[: encoder.SHARED]), ~fresh[:channels, None], own_slow[:, :1]]
    warming = jnp.exp(-age.max(0) / _WARMING[:, None])
    lagged, previous = at_frames(digests, LAG), at_frames(digests[_LAGGED_MEANS:], 1)
    plain = shapes.describe(*adjacent(series[:channels], 1), pair, shapes.WINDOWS[:3])
    quiet = shapes.describe(before[:channels], level[:channels], pair, shapes.WINDOWS[3:4])
    described = jnp.concatenate([at_frames(each) for each in (plain, quiet, pooled[-shapes.STATISTICS :])], 1)
    features = Features(
        level=now[:channels, 0],
        move=now[:channels, 0] - now[:channels, 3],
        shared=_without(frames.absent.T[:, None], jnp.concatenate(shared, 1)),
        lagged=_relative(lagged[:, :_LAGGED_MEANS], lagged[:, _LAGGED_MEANS:], skipped),
        recent=_relative(jnp.concatenate([at_frames(lags), own_slow], 1), previous, skipped),
        setting=jnp.concatenate([context.reshape(-1, frame_count), frames.orders.T, warming]),
        pooled=at_frames(pooled),
        shapes=described.reshape(channels, -1, shapes.STATISTICS, frame_count),
        scaled=scaled[:channels],
        fresh=fresh[:channels],
        age=age[:channels],
        repeats=repeats[:channels],
    )
    return History(tail, tail_ages, last_digests, slow, repeats[:, -1]), features


def present_setting(flags: int, inputs: int) -> np.ndarray:
    """Which inputs of `Features.setting` need no history: the context's present values, and the commands."""
    places, context = np.arange(inputs), flags * _CONTEXT_FEATURES
    return np.where(places < context, places % _CONTEXT_FEATURES == 0, places < inputs - len(_WARMING))


def _without(absent: jax.Array, features: jax.Array) -> jax.Array:
    """As a branch, or XLA would work the features out again for each neighbour that reads them."""
    return jax.lax.cond(absent.any(), lambda: jnp.where(absent, 0, features), lambda: features)


def _appended(tail: jax.Array, new: jax.Array, fresh: jax.Array) -> jax.Array:
    """Each column's fresh samples, moved up against its tail."""
    room = jnp.concatenate([tail, jnp.zeros_like(new)], 1)
    places = jnp.where(fresh, TAIL + jnp.cumsum(fresh, 1) - 1, room.shape[1])
    return room.at[jnp.arange(len(room))[:, None], places].set(new, mode="drop")


def _means(before: jax.Array, level: jax.Array, pair: Pairing) -> jax.Array:
    """The level, its last step, and its means over 4, 16 and 64 samples."""
    parts, mean = [level, level - before], level
    for dilation in encoder.DILATIONS:
        mean = mean_of(pair(mean, dilation))
        parts += [mean] if 2 * dilation in (4, 16, 64) else []
    return jnp.stack([part[:, -mean.shape[1] :] for part in parts])


def _relative(levels: jax.Array, *others: jax.Array) -> jax.Array:
    """The first level, then the rest as differences from it, which are far less alike than the levels themselves."""
    anchor = levels[:, :1]
    return jnp.concatenate([anchor, levels[:, 1:] - anchor, *others], 1)


def _slow_means(scaling: Scaling, start: jax.Array, level: jax.Array, fresh: jax.Array, age: jax.Array) -> tuple:
    """The last, and those at each frame, which leave out its own sample. Frames come first."""
    level, restarts = level[:, None], (age == 0)[:, None]
    rates = jnp.where(restarts, 1, fresh[:, None] / jnp.minimum(age[:, None] + 1, scaling.slow_spans[:, None]))

    def one(slow: jax.Array, row: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        return slow + row[0] * (row[1] - slow), slow

    last, each = jax.lax.scan(one, start, (rates, level))
    return last, jnp.where(restarts, level, each)


def _since(events: jax.Array, count: jax.Array, before: jax.Array) -> jax.Array:
    """How many samples have come since the last event. `count` numbers them, and so many had come `before`."""
    return jnp.minimum(count - jax.lax.cummax(jnp.where(events, count, -before), 1), _OLDEST)
