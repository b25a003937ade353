"""The views: running statistics of each channel's signals, each sensitive to one kind of fault."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from satwarden.detection.perception import Signals
from satwarden.packing import Array


class View(NamedTuple):
    source: str
    span: int  # samples in its moving average; the longer, the smaller the lasting shift that it finds
    floor: float  # its level is never taken as less than this, however calm the training data was
    signed: bool = False


VIEWS = (
    View("excess", 1, 0.1, signed=True),
    View("short shape", 1, 0.15),
    View("long shape", 1, 0.15),
    View("peers", 4, 3.0, signed=True),
    View("peers", 16, 2.0, signed=True),
    View("peers", 64, 1.2, signed=True),
    View("peers", 256, 0.8, signed=True),
    View("drift", 4, 3.0, signed=True),
    View("drift", 16, 2.0, signed=True),
    View("drift", 64, 1.0, signed=True),
    View("drift", 256, 0.5, signed=True),
    View("jump", 1, 6.0),
    View("roughness", 16, 1.0, signed=True),
    View("roughness", 64, 0.5, signed=True),
    View("repeats", 1, 8.0),
)
SHAPE_VIEWS = slice(1, 3)
_RATES = np.array([1 / view.span for view in VIEWS], np.float32)


def soften(residual: jax.Array) -> jax.Array:
    """Linear for a few spreads and logarithmic beyond, so that one wild sample cannot pass for a lasting shift."""
    return 3 * jnp.arcsinh(residual / 3)


def track(means: jax.Array, signals: Signals, distances: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Moves the averages (channels, views) on. Also gives every test's statistic at each frame: see `as_tests`."""
    peers, drift, past = jnp.unstack(signals.residuals, axis=-1)
    sources = {
        "excess": signals.excess,
        "short shape": distances[..., 0],
        "long shape": distances[..., 1],
        "peers": soften(peers),
        "drift": soften(drift),
        "jump": jnp.abs(past),
        "roughness": jnp.where(past == 0, 0, jnp.abs(soften(past)) - 0.75),
        "repeats": signals.repeats,
    }
    samples = jnp.stack([sources[view.source] for view in VIEWS], -1)
    rates = signals.fresh[..., None] * _RATES
    kept = (1 - rates) * ~(signals.fresh & (signals.age == 0))[..., None]

    def one(mean: jax.Array, row: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        mean = mean * row[0] + row[1]
        return mean, mean

    means, statistics = jax.lax.scan(one, means, (kept, rates * samples))
    # Near a medoid, this grows as the distance between the angles does.
    remoteness = jnp.sqrt(-jnp.log1p(-jnp.minimum(signals.placement.novelty, 0.999999))) * signals.settled
    return means, jnp.concatenate([statistics.reshape(len(samples), -1), remoteness[:, None]], 1)


def as_tests(by_view: np.ndarray, novelty: Any) -> np.ndarray:
    """Tests are every view of every channel, then kernel novelty, which belongs to the whole spacecraft."""
    return np.append(np.broadcast_to(by_view, (len(by_view), len(VIEWS))), novelty)


def by_channel(tests: Array) -> Array:
    return tests[..., :-1].reshape(*tests.shape[:-1], -1, len(VIEWS))
