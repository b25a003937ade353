"""Tells the channels that are themselves off from those whose expected values a faulty neighbour drags along.

This is reconstruction-based isolation, as in process monitoring. The faulty channels are replaced by their own expected
values, and a channel that then looks normal was only dragged.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from satwarden._packing import Array
from satwarden.models.diagnosis.predictors import FORMS, PREDICTORS, SPANS, bank
from satwarden.models.diagnosis.reference import BLOCK_LOG2, SERIES
from satwarden.models.diagnosis.regression import operator
from satwarden.models.diagnosis.symptoms import Observer
from satwarden.trace import Trace

WARM_UP = 5 * max(SPANS)  # frames in which the moving averages forget how they began
SWEEPS = 3  # predictions from all other channels, each from the last. The first guess is from the context alone
MOST_SOUGHT = 12  # channels. A fault that takes more to explain is taken to reach all that look off
# Times the largest departure in training, as candidates are picked for looking odd. Squared for one not in alarm.
_OFF = 2.0
_CONTEXT, _OTHERS = PREDICTORS.index("context"), PREDICTORS.index("others")


class Carry(NamedTuple):
    """Where a reconstruction stands after a frame."""

    time_us: int
    signals: Array
    averages: Array  # (spans, signals)
    guessed: Array  # (SWEEPS, spans, faulty channels): the averages of what each sweep put in their place


class Reconstruction(NamedTuple):
    expected: Array  # (frames, channels), in each one's unit: without the readings of any faulty channel
    spread: Array  # likewise: the healthy scatter about that
    # (2, frames, channels), standardised: from that and from the context's prediction. Less where unrest is usual.
    departures: Array
    carry: Carry


@dataclass(frozen=True)
class Isolator:
    observer: Observer

    def reconstruct(
        self, trace: Trace, faulty: np.ndarray, since: int = 0, carry: Carry | None = None
    ) -> Reconstruction:
        """The channels are faulty from that frame on. Each frame's result rests only on the frames up to it."""
        scales, gauge, count = self.observer.scales, self.observer.reference.gauge, len(faulty)
        signals = scales.held(trace, carry.signals if carry else None)
        breaks = np.diff(trace.time_us, prepend=carry.time_us if carry else 0) > self.observer.gap_us
        regressors, averages = _bank(signals, breaks, carry.averages if carry else None)
        unrest = np.maximum(gauge.restlessness(regressors)[:, [_OTHERS, _CONTEXT]], 1).swapaxes(0, 1)
        by_context, by_others = self._operators
        from_context, places = regressors @ by_context, np.flatnonzero(faulty)
        # Only the faulty channels differ from sweep to sweep, so the others' part is worked out once.
        regressors[:, forms := gauge.views.forms_of(places)] = 0
        from_sound, weights = regressors @ by_others, by_others[forms]
        guess, expected, guessed = signals[:, :count].copy(), signals[:, :count] - from_context, []
        for sweep in range(SWEEPS):
            guess[since:, places] = expected[since:, places].clip(*gauge.span[:, places])
            own, last = _bank(guess[:, places], breaks, carry.guessed[sweep] if carry else None)
            expected = guess - (from_sound + own[:, :-1] @ weights)
            guessed.append(last)
        mean, deviation = scales.mean[:count], scales.deviation[:count]
        return Reconstruction(
            expected=mean + deviation * expected,
            spread=deviation * self._scatter(faulty, 0) * unrest[0],
            departures=np.stack([signals[:, :count] - expected, from_context]) / unrest,
            carry=Carry(int(trace.time_us[-1]), signals[-1].copy(), averages, np.array(guessed)),
        )

    def isolate(
        self, trace: Trace, since: int, alarmed: np.ndarray, stirred: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        """The `known` channels, and the fewest others without which the rest look normal from that frame on.

        Only channels in alarm or `stirred` short of it are tried, and one of them is always named.
        """
        faulty = known.copy()
        candidates, limits = alarmed | stirred, np.where(alarmed, _OFF, _OFF**2)
        for _ in range(MOST_SOUGHT):
            if not (off := candidates & ~faulty).any():
                break
            departures = self._departures(trace, since, faulty)
            off &= self._excess(departures[0], faulty) > limits
            if not off.any() and (faulty & candidates).any():
                break
            faulty[np.where(off if off.any() else candidates, self._explained(departures, faulty), -1).argmax()] = True
        return faulty | off

    def contributions(self, trace: Trace, since: int, faulty: np.ndarray) -> np.ndarray:
        """How much each channel would explain, beside those that are known to be faulty."""
        return self._explained(self._departures(trace, since, faulty), faulty)

    def _departures(self, trace: Trace, since: int, faulty: np.ndarray) -> np.ndarray:
        first = max(since, min(WARM_UP, len(trace) * 3 // 4))
        return self.reconstruct(trace, faulty, since).departures[:, first:]

    def _scatter(self, faulty: np.ndarray, width_log2: int) -> np.ndarray:
        """Of a mean over that many frames. A faulty neighbour's true value is known only as well as it is predicted."""
        together = self.observer.reference.scatter[width_log2, SERIES.index("others")]
        lost = self._squared_gains @ (faulty * together**2) - faulty * together**2
        return np.sqrt(together**2 + 2 * np.maximum(lost, 0))

    def _excess(self, departures: np.ndarray, faulty: np.ndarray) -> np.ndarray:
        """Each channel's largest mean departure, as a multiple of the largest in health."""
        reference, others = self.observer.reference, SERIES.index("others")
        width_log2 = min(int(np.log2(len(departures))), BLOCK_LOG2)
        sums, width = np.cumsum(np.concatenate([0 * departures[:1], departures]), 0), 2**width_log2
        tail = reference.peaks[others] / reference.scatter[BLOCK_LOG2, others]
        return np.abs(sums[width:] - sums[:-width]).max(0) / width / (tail * self._scatter(faulty, width_log2))

    def _explained(self, departures: np.ndarray, faulty: np.ndarray) -> np.ndarray:
        """How much of the squared departures would go if just this channel were put right."""
        scatter = self.observer.reference.scatter[BLOCK_LOG2]
        alone, weights = scatter[SERIES.index("context")], ~faulty / scatter[SERIES.index("others")] ** 2
        pulls = (departures[0] * weights) @ self._gains + departures[1] / alone**2
        return (pulls**2).sum(0) / (weights @ self._squared_gains + alone**-2)

    @cached_property
    def _operators(self) -> list[Any]:
        return [operator(self._of(self.observer.reference.gauge.views.matrix, view)).T for view in (_CONTEXT, _OTHERS)]

    @cached_property
    def _gains(self) -> Any:
        return operator(self._of(self.observer.reference.gauge.views.gains, _OTHERS))

    @cached_property
    def _squared_gains(self) -> Any:
        return self._gains * self._gains

    @staticmethod
    def _of(matrix: Any, view: int) -> Any:
        count = matrix.shape[0] // len(PREDICTORS)
        return matrix[view * count : (view + 1) * count]


def _bank(signals: np.ndarray, breaks: np.ndarray, start: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The regressors, whose averages start afresh after each break, and the last of those averages."""
    parts = [
        bank(signals[first:end], signals[[first] * len(SPANS)] if start is None or breaks[first] else start)
        for first, end in pairwise([0, *np.flatnonzero(breaks[1:]) + 1, len(signals)])
    ]
    return np.concatenate(parts), parts[-1][-1, :-1].reshape(FORMS, -1)[-len(SPANS) :].copy()
