"""How far each channel lies from what it read at the same phase of the last few orbits, or days."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import fft

from satwarden._packing import Array

PHASES = 32  # cells of wall-clock time in a cycle; the first frame of each is kept
CYCLES = 3
LEAST_CYCLES = 8  # in the training data; in fewer, noise can pass for one
LEAST_SAMPLES, LEAST_CORRELATION = 48, 0.3  # in a cycle, and between one cycle and the next
# The same phase of each earlier cycle and its two neighbours, which allow for a period that is slightly off.
_BACK = (PHASES * np.arange(1, CYCLES + 1)[:, None] + [-1, 0, 1]).ravel()
_MOST_CHANNELS, _MOST_STEPS = 64, 2**15  # in which a period is sought


class CycleMemory(NamedTuple):
    cells: Array  # (kept,), ascending
    values: Array  # (kept, channels)
    bounds: Array  # (2, channels): for the last of those cells

    @staticmethod
    def empty(channels: int) -> CycleMemory:
        kept = _BACK.max() + 1
        return CycleMemory(np.full(kept, -(2**62)), *(np.full((rows, channels), np.nan, "f4") for rows in (kept, 2)))


def departures(
    period_s: float, memory: CycleMemory, time_us: np.ndarray, values: np.ndarray
) -> tuple[CycleMemory, np.ndarray]:
    """(frames, channels): beyond the least and most of the earlier cycles. It is 0 until two of them are known."""
    cells = time_us // max(round(period_s * 1e6 / PHASES), 1)
    is_first = cells > np.concatenate([memory.cells[-1:], cells[:-1]])
    bounds = memory.bounds[None]
    if is_first.any():
        known, readings = np.append(memory.cells, cells[is_first]), np.concatenate([memory.values, values[is_first]])
        wanted = cells[is_first, None] - _BACK
        places = known.searchsorted(wanted)
        earlier = np.where((known[places] == wanted)[..., None], readings[places], np.nan)
        unsure = np.where(np.isfinite(earlier).sum(1) < 2 * len(_BACK) // CYCLES, np.float32(np.nan), 0)
        new = np.stack([np.fmin.reduce(earlier, 1) + unsure, np.fmax.reduce(earlier, 1) + unsure], 1)
        bounds, kept = np.concatenate([bounds, new])[is_first.cumsum()], slice(-len(memory.cells), None)
        memory = CycleMemory(known[kept].copy(), readings[kept].copy(), new[-1].copy())
    return memory, np.fmax(values - bounds[:, 1], 0) + np.fmin(values - bounds[:, 0], 0)


def period_s(time_us: np.ndarray, values: np.ndarray, cadence_s: float) -> float | None:
    """The lag, if any, at which the channels' autocorrelations peak together."""
    steps = np.round((time_us - time_us[0]) / (cadence_s * 1e6)).astype(int)
    # From the end of the longest break on, if the whole would not fit.
    first = 0 if steps[-1] < _MOST_STEPS else steps[np.diff(steps, prepend=0).argmax() % max(len(steps) // 2, 1)]
    rows = (steps >= first) & (steps < first + _MOST_STEPS)
    steps, values = steps[rows] - first, values[rows][:, :: -(-values.shape[1] // _MOST_CHANNELS)]
    if (longest := len(steps) // LEAST_CYCLES) <= LEAST_SAMPLES:
        return None
    heard = np.isfinite(values)
    centred = np.nan_to_num(values - np.nansum(values, 0) / np.maximum(heard.sum(0), 1))
    series = np.zeros((2, values.shape[1], steps[-1] + 1), "f4")
    series[0][:, steps], series[1][:, steps] = centred.T, heard.T
    spectra = fft.rfft(series, 2 * fft.next_fast_len(steps[-1] + longest, real=True))
    products, pairs = fft.irfft(abs(spectra) ** 2)[..., :longest]
    covariance = products / np.maximum(pairs, pairs[:, :1] / 2 + 1)
    correlation = covariance / (covariance[:, :1] + 1e-12)
    # A slow drift is alike at every short lag. A cycle is unlike itself before it is alike again.
    rise = np.minimum(correlation, correlation - np.minimum.accumulate(correlation, 1))
    merit = (rise**2 * (rise > LEAST_CORRELATION)).sum(0) * (np.arange(longest) >= LEAST_SAMPLES)
    if not merit.any():
        return None
    near_best = int((merit > 0.9 * merit.max()).argmax())  # and not a multiple of it
    return (near_best + int(merit[near_best : near_best * 5 // 4].argmax())) * cadence_s
