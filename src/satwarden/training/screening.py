"""Finds faults that lie unlabelled in the training data, so that they are not learned as normal."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from satwarden.detection.perception import Signals
from satwarden.detection.views import soften
from satwarden.telemetry import Label, moment

SPAN = 16
GROSS = 5.0  # mean softened residual; healthy folds seldom pass 4
MARGIN = 32  # frames left out on each side
LEAST_SHARE = 0.005  # less than this barely moves the fit, and is not worth learning again for
MOST_SHARE = 0.05
MOST_EPISODES = 5  # what comes back oftener than this is behaviour


def suspects(signals: Signals, time_us: np.ndarray, channels: Sequence[str]) -> list[Label]:
    """Where an out-of-fold residual stays far beyond anything in the rest of the data."""
    means = np.abs(ndimage.uniform_filter1d(soften(signals.residuals[..., 0]), SPAN, axis=0))
    gross = means > np.maximum(GROSS, 3 * np.quantile(means, 1 - MOST_SHARE, axis=0))
    found, taken = [], np.zeros(len(means), bool)
    for channel in sorted(np.flatnonzero(gross.any(0)), key=lambda channel: -means[:, channel].max()):
        wide = ndimage.maximum_filter1d(gross[:, channel], 2 * MARGIN + 1)
        episodes = [rows for (rows,) in ndimage.find_objects(ndimage.label(wide)[0])]
        if len(episodes) <= MOST_EPISODES and (taken | wide).mean() <= 3 * MOST_SHARE:
            times = [time_us[rows] for rows in episodes if not taken[rows].all()]
            found += [Label(moment(each[0]), moment(each[-1]), channel=channels[int(channel)]) for each in times]
            taken |= wide
    return found if taken.mean() >= LEAST_SHARE else []
