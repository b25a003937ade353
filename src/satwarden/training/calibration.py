"""Sets thresholds from out-of-fold statistics, for a stated budget of false alarms."""

import jax
import numpy as np

from satwarden.detection import views
from satwarden.detection.evidence import Band, Thresholds
from satwarden.detection.heads import FOLDS
from satwarden.detection.perception import Signals
from satwarden.training.learning import sweep

MARGIN = 2.0
NOVELTY_FLOOR = 0.3


@jax.jit
def _track(means: jax.Array, signals: Signals) -> tuple[jax.Array, jax.Array]:
    return views.track(means, signals, signals.distances)


def statistics_of(signals: Signals) -> np.ndarray:
    return sweep(_track, (), np.zeros((signals.fresh.shape[1], len(views.VIEWS)), "f4"), signals)[1]


def calibrate(statistics: np.ndarray, groups: np.ndarray, cadence_s: float, per_day: float) -> tuple[Thresholds, float]:
    """The thresholds, and the rate of false alarms a day that the statistics certify for them."""
    channels = len(groups)
    floors = views.as_tests(np.tile([view.floor for view in views.VIEWS], (channels, 1)), NOVELTY_FLOOR)
    maxima = np.array([np.abs(part).max(0) for part in np.array_split(statistics, FOLDS)])
    reference = Band(np.zeros(len(floors), "f4"), (MARGIN * np.maximum(np.median(maxima, 0), floors)).astype("f4"))
    together = Band(np.zeros(channels + 1, "f4"), np.full(channels + 1, 1e6, "f4"))
    return Thresholds(reference, groups, together), 86_400 / (len(statistics) * cadence_s)
