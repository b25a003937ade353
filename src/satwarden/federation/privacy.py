"""Clipping and noise, which a member applies itself so that it need not trust the coordinator."""

import math
import secrets
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

from satwarden.errors import FederationError
from satwarden.federation.updates import clipped

DELTA = 1e-5
_SMALLEST, _LARGEST = 1e-4, 1e4


@dataclass(frozen=True)
class Privacy:
    clip: float | None = None  # the greatest length of an update
    noise: float = 0.0  # the deviation added to each weight, as a multiple of `clip`
    max_epsilon: float | None = None

    def __post_init__(self) -> None:
        for name, value in (("clip", self.clip), ("noise", self.noise or None), ("max-epsilon", self.max_epsilon)):
            if value is not None and not _SMALLEST <= value <= _LARGEST:
                raise FederationError(f"--{name} cannot be {value:g}. Give a number from {_SMALLEST} to {_LARGEST:g}.")
        if self.noise and self.clip is None:
            raise FederationError("Noise is a multiple of the clipping length. Give --clip too, such as --clip 0.5.")
        if self.max_epsilon and not self.noise:
            raise FederationError("Updates without noise have no finite epsilon. Give --clip and --noise too.")

    def protect(self, update: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """`rng` is for experiments: noise that can be drawn again hides nothing."""
        if self.clip is None:
            return update
        rng = rng or np.random.default_rng(secrets.randbits(256))
        # Training that diverged must look like any other update, or the divergence itself would tell of the data.
        bounded = clipped(np.nan_to_num(update), self.clip)
        return bounded + rng.normal(0, self.noise * self.clip, update.shape)

    def epsilon(self, updates: int) -> float:
        """Of so many updates at `DELTA`, against replacing all of the member's telemetry by any other.

        Two clipped updates are at most twice `clip` apart, and Gaussian mechanisms compose into one Gaussian
        mechanism, whose curve of delta against epsilon is known exactly.
        """
        if not updates:
            return 0.0
        if not self.noise:
            return math.inf
        apart = 2 * math.sqrt(updates) / self.noise  # in deviations of the noise

        def excess(epsilon: float) -> float:
            edge = -epsilon / apart
            return ndtr(edge + apart / 2) - math.exp(epsilon + log_ndtr(edge - apart / 2)) - DELTA

        return brentq(excess, 0, apart * (apart / 2 + 6)) if excess(0) > 0 else 0.0

    def allow(self, updates: int) -> None:
        if self.max_epsilon and (spent := self.epsilon(updates)) > self.max_epsilon:
            raise FederationError(
                f"{updates} rounds would spend an epsilon of {spent:.3g}, and --max-epsilon is {self.max_epsilon:g}. "
                "Give more --noise, or ask the coordinator for fewer rounds."
            )
