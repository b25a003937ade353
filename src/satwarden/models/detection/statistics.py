"""The test statistics: what the scorer reads of each channel. Each is sensitive to one kind of fault."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from satwarden._packing import Array
from satwarden.models.detection.perception import MODES, Signals
from satwarden.models.detection.shapes import SPACES


class Statistic(NamedTuple):
    source: str
    span: int  # samples in its moving average: the longer, the smaller the lasting shift that it finds


_RUNS = ("no highs", "no lows", "one side", "far out")  # each grows towards 1 for as long as it holds
_SHAPES = tuple(f"{space} shape" for space in SPACES)  # the distance to the nearest in the training data
_NEW_SHAPES = tuple(f"new {shape}" for shape in _SHAPES)  # or in this stream's past
TEST_STATISTICS = (
    Statistic("excess", 1),  # beyond the training range
    *(Statistic(shape, 1) for shape in (*_SHAPES, *_NEW_SHAPES)),
    *(Statistic("peers", span) for span in (4, 16, 64, 256)),
    *(Statistic("drift", span) for span in (16, 64, 256)),
    *(Statistic(f"{head} in this mode", 64) for head in ("peers", "drift")),
    Statistic("gain", 64),  # too high where it should be high and too low where it should be low, or the reverse
    Statistic("jump", 1),
    *(Statistic("roughness", span) for span in (16, 64)),  # noisier or smoother than its past foretells
    Statistic("noise", 32),  # likewise noisier, on a channel that is mostly far quieter than its spread
    Statistic("repeats", 1),
    *(Statistic(run, 512) for run in _RUNS),
    Statistic("snapshot", 16),
    Statistic("cycle", 8),  # these three are worked out in wall-clock time, by `cycles` and `slow`
    Statistic("slow rise", 1),
    Statistic("slow fall", 1),
)
# Tests of the whole spacecraft: the kernel's distance to the nearest regime, and many channels straying at once.
WHOLE = ("novelty", "moving together", "odd together", "off together")


def of_sources(*sources: str) -> np.ndarray:
    return np.array([each.source in sources for each in TEST_STATISTICS])


REPEATS = TEST_STATISTICS.index(Statistic("repeats", 1))
GAIN, OFFSET = (TEST_STATISTICS.index(each) for each in (Statistic("gain", 64), Statistic("peers", 16)))
DRIFT, JUMP = of_sources("drift", "drift in this mode"), of_sources("jump")
WALL_CLOCK = of_sources("slow rise", "slow fall")
RUNS, CYCLE = of_sources(*_RUNS), of_sources("cycle")
SHAPES, NEW_SHAPES = of_sources(*_SHAPES), of_sources(*_NEW_SHAPES)
SLOW = np.array([each.span >= 32 for each in TEST_STATISTICS])
_BY_MODE, _IS_SNAPSHOT = of_sources("peers in this mode", "drift in this mode"), of_sources("snapshot")
OWN = ~(of_sources("peers", "drift", "gain") | _BY_MODE | _IS_SNAPSHOT)  # read no other channel
LEVEL = of_sources("excess", "peers", "peers in this mode", "snapshot") | SHAPES | WALL_CLOCK
RANKING = ~SLOW & ~_IS_SNAPSHOT  # those that do not saturate
SUDDEN = of_sources("excess", "jump", "brief shape", "short shape", "new brief shape", "new short shape")
_JOINT = [-1, TEST_STATISTICS.index(Statistic("new brief shape", 1)), TEST_STATISTICS.index(Statistic("peers", 4))]
# A slow average stops just past its threshold, so that it comes back soon after the fault has ended. A count of repeats
# stops too, or a stuck channel would never hold steady; but not before it can outrank the peers that it misleads.
SATURATION = 1.3
_LEAST_CEILINGS = np.select([SLOW, of_sources("repeats")], [0, 400], np.inf).astype("f4")
_OUTLASTS_BREAKS = WALL_CLOCK | _IS_SNAPSHOT | RUNS
_RATES = np.array([1 / each.span for each in TEST_STATISTICS], np.float32)
_MODE_RATE, _MODE_PLACES = _RATES[_BY_MODE][0], np.flatnonzero(_BY_MODE)
_PRESENT = np.array([TEST_STATISTICS.index(Statistic(head, 16)) for head in ("peers", "drift")])


class Averages(NamedTuple):
    means: Array  # (channels, statistics + 1): the last is that of the channel's moves
    by_mode: Array  # (MODES, channels, 2): of the peers and drift residuals, each moving only while in its mode

    @staticmethod
    def empty(channels: int) -> "Averages":
        return Averages(np.zeros((channels, len(_RATES) + 1), "f4"), np.zeros((MODES, channels, 2), "f4"))


def soften(residual: Any) -> Any:
    """Linear for a few spreads and logarithmic beyond, so that one wild sample cannot pass for a lasting shift."""
    return 3 * residual.__array_namespace__().asinh(residual / 3)


def track(
    averages: Averages, signals: Signals, distances: Array, wall_clock: Array, widths: Array
) -> tuple[Averages, Array]:
    """Moves the averages on, and gives them at each frame too. `widths` are the statistics' thresholds."""
    peers, drift, past = jnp.unstack(soften(signals.residuals), axis=-1)
    # After a break the heads lack their history, and err in the same direction until they have it back.
    warmth = jnp.minimum(0.4 + signals.age / 500, 1)
    peers, drift = warmth * peers, warmth * drift
    by_mode, in_mode = _track_modes(averages.by_mode, signals, jnp.stack([peers, drift], -1), widths[:, _BY_MODE])
    sources = {
        "excess": signals.excess,
        **dict(zip(_SHAPES, jnp.unstack(signals.distances, axis=-1), strict=True)),
        **dict(zip(_NEW_SHAPES, jnp.unstack(distances, axis=-1), strict=True)),
        "peers": peers,
        "drift": drift,
        "peers in this mode": in_mode[..., 0],
        "drift in this mode": in_mode[..., 1],
        "gain": peers * jnp.tanh(signals.expected_level),
        "jump": jnp.abs(signals.residuals[..., -1]),
        "roughness": jnp.where(past == 0, 0, jnp.abs(past) - 0.75),
        "noise": jnp.abs(past),
        "repeats": signals.repeats,
        **_runs(signals.height),
        "snapshot": soften(signals.snapshot),
        **dict(zip(("cycle", "slow rise", "slow fall"), jnp.unstack(wall_clock, axis=-1), strict=True)),
    }
    samples = jnp.stack([*(sources[each.source] for each in TEST_STATISTICS), signals.move], -1)
    fresh, restarts = signals.fresh[..., None], (signals.fresh & (signals.age == 0))[..., None]
    rates = fresh * np.append(np.where(_BY_MODE, 1, _RATES), np.float32(1 / 2))
    ends = _with_moves(RUNS) & fresh & (samples == 0)
    kept = (1 - rates) * (~ends & (~restarts | _with_moves(_OUTLASTS_BREAKS)))

    # With history to read, the snapshot only backs the other tests up, and stops as the slow averages do.
    ceilings = jnp.where(_IS_SNAPSHOT & ~signals.young[..., None], 0, _LEAST_CEILINGS)
    most = jnp.pad(jnp.maximum(SATURATION * widths, ceilings), ((0, 0), (0, 0), (0, 1)), constant_values=jnp.inf)

    def one(mean: jax.Array, row: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        mean = jnp.clip(mean * row[0] + row[1], -row[2], row[2])
        return mean, mean

    means, each = jax.lax.scan(one, averages.means, (kept, rates * samples, most))
    # A mode's average counts only as far as the present agrees, or its return would raise a fault that has ended since.
    present = 1.5 * each[..., _PRESENT]
    agreed = jnp.clip(each[..., _MODE_PLACES], jnp.minimum(present, 0), jnp.maximum(present, 0))
    return Averages(means, by_mode), each.at[..., _MODE_PLACES].set(agreed)


def _with_moves(statistics: np.ndarray) -> np.ndarray:
    return np.append(statistics, False)


def _runs(height: jax.Array) -> dict[str, jax.Array]:
    """A raised floor, a lowered ceiling and another duty cycle each make one of these hold for longer than it did."""
    holds = height <= 0.5, height >= -0.5, height > 0, jnp.abs(height) > 0.5
    return {run: each.astype("f4") for run, each in zip(_RUNS, holds, strict=True)}


def _track_modes(by_mode: Array, signals: Signals, residuals: Array, widths: Array) -> tuple[Array, Array]:
    """A fault that shows only in one mode adds up over the visits to it."""

    def one(means: jax.Array, row: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        mode, rate, residual = row
        mean = jax.lax.dynamic_index_in_dim(means, mode, keepdims=False)
        mean = jnp.clip(mean + rate * (residual - mean), -SATURATION * widths, SATURATION * widths)
        return jax.lax.dynamic_update_index_in_dim(means, mean, mode, 0), mean

    modes = signals.mode.astype(np.uint32)  # so that the loop need not allow for negative ones
    return jax.lax.scan(one, by_mode, (modes, signals.fresh[..., None] * _MODE_RATE, residuals))


def joint_terms(means: Array) -> Array:
    """(frames, channels, 3): what the tests of many channels at once add up. The first is the channel's move."""
    return abs(means[..., np.array(_JOINT)])


def joint_statistics(terms: Array) -> Array:
    """(frames, 3): the last of `WHOLE`. `terms` are multiples of the usual ones."""
    together = terms.__array_namespace__().log(terms.clip(min=1))
    return together.sum(1) - together.max(1)  # one loud channel is not many


def stack_statistics(means: jax.Array, signals: Signals, terms: jax.Array) -> jax.Array:
    """(frames, tests): every statistic of every channel, then `WHOLE`."""
    # Near a medoid, this grows as the distance between the angles does.
    remoteness = jnp.sqrt(-jnp.log1p(-signals.placement.novelty.clip(max=0.999999))) * signals.settled
    return jnp.hstack([means[..., :-1].reshape(len(means), -1), remoteness[:, None], joint_statistics(terms)])


def as_tests(by_statistic: np.ndarray, whole: Any) -> np.ndarray:
    tests = np.empty(
        len(by_statistic) * len(TEST_STATISTICS) + len(WHOLE), np.result_type(by_statistic, np.asarray(whole))
    )
    tests[: -len(WHOLE)].reshape(-1, len(TEST_STATISTICS))[:] = by_statistic
    tests[-len(WHOLE) :] = whole
    return tests


def on_every_channel(channels: int, by_statistic: Any, whole: Any) -> np.ndarray:
    return as_tests(np.tile(by_statistic, (channels, 1)), whole)


def by_channel(tests: Array) -> Array:
    return tests[..., : -len(WHOLE)].reshape(*tests.shape[:-1], -1, len(TEST_STATISTICS))
