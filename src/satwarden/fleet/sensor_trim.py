"""A sibling's own offsets and gains, from its first frames.

The model's linear relations between channels give them in milliseconds. One pass of the engine then corrects the
offsets by what the networks still find amiss.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain

import numpy as np
import polars as pl

from satwarden.channels import Trim
from satwarden.engine.state import Batch, Output, start
from satwarden.engine.step import step
from satwarden.engine.stream.admission import Admission
from satwarden.fleet.trim_estimation import BLOCK, EARLY_FRAMES, Alignment, trust
from satwarden.ingest import Archive
from satwarden.models.model import Model
from satwarden.models.training.sample import gathered
from satwarden.telemetry import Commands, Telemetry

WINDOW, LEAST_FRAMES = 1024, 128
MOST_GAIN = 1.25
_ROUNDS = 6
_RELIEF_OF_ONE, _RELIEF_OF_ALL = 2.5, 0.5  # the fall in misfit, of any channel or on average, that earns a trim
_CORRECTED_FRAMES = 640
_NEVER = datetime.max.replace(tzinfo=UTC)
_DAMPING = 0.7  # channels explain each other, so correcting all of them in full would overshoot


@dataclass(frozen=True)
class FittedTrims:
    trims: dict[str, Trim]
    notes: tuple[str, ...] = ()


def fit_trims(
    model: Model, archive: Archive, commands: Commands | None = None, outliers_too: bool = False
) -> FittedTrims:
    """No trims where the satellite is like those that the model learned from, or has too few frames to tell.

    An outlier among the trims is a fault, and is left to alarm. `outliers_too` is for data that is to be learned from.
    """
    first, commands = _first_frames(model, archive), archive.beside(commands)
    if len(first) < LEAST_FRAMES:
        return FittedTrims({}, (f"Its sensors are not trimmed to its family, as that takes {LEAST_FRAMES} frames.",))
    first = first[: len(first) // BLOCK * BLOCK]
    found = _trimmed(model, first, commands, outliers_too)
    if found.trims and len(first) > WINDOW // 2 and (raised := _first_raise(model, first, commands, found)) < _NEVER:
        # A fault that fills much of the window bends the trim, and so raises an incident before it begins.
        shorter = _trimmed(model, first[: WINDOW // 2], commands, outliers_too)
        return shorter if _first_raise(model, first, commands, shorter) > raised else found
    return found


def _first_frames(model: Model, archive: Archive) -> Telemetry:
    """Where the model gathers packets, a frame is many rows."""
    admission, packets = Admission(model), model.detector.schema.packets
    chunks = (admission.admit(chunk, archive.name) for chunk in archive.chunks(None if packets else WINDOW))
    first = next(chunks)
    if not packets:
        return first
    frames = first.frame.clear()
    for part in gathered(packets, (chunk.frame for chunk in chain([first], chunks))):
        if len(frames := pl.concat([frames, part])) >= WINDOW:
            break
    return Telemetry(frames[:WINDOW], first.units)


def _trimmed(model: Model, first: Telemetry, commands: Commands | None, outliers_too: bool) -> FittedTrims:
    alignment = _aligned(model, first, commands)
    if alignment and (healthy := alignment.unexplained_start()):
        # A sibling differs from its first frame on. What fits only the later ones is a fault that began among them.
        first = first[:healthy]
        alignment = _aligned(model, first, commands)
    if alignment is None:
        return FittedTrims({})
    trims, beyond = _within_bounds(model, alignment, outliers_too)
    notes = [
        f"Sensors trimmed to its family, from its first {len(first):,} frames, whose start is taken to be healthy. "
        "Plots and readings show each channel less its own offset and gain. Hard limits apply to the raw values.",
        *[f"Too far from the family to be trimmed, and monitored as they are: {', '.join(beyond)}."] * bool(beyond),
    ]
    if len(first) >= LEAST_FRAMES:
        trims = _corrected(model, first[:_CORRECTED_FRAMES], commands, trims)
    # In a short window, the relations' own error passes for an offset. The detector does not share that error.
    trimmed, raw = (np.nansum(_output(model, first[:EARLY_FRAMES], commands, by).trace.scores) for by in (trims, {}))
    return FittedTrims({}) if trimmed > raw else FittedTrims(trims, tuple(notes))


def _aligned(model: Model, first: Telemetry, commands: Commands | None) -> Alignment | None:
    """None if there is little to explain, or offsets and gains do not explain it."""
    alignment = Alignment(model, first, commands)
    if not _is_much(before := alignment.misfit()):
        return None
    for _ in range(_ROUNDS):
        alignment.improve()
    return alignment if _is_much(before - alignment.misfit()) else None


def _is_much(misfit: np.ndarray) -> bool:
    return bool(misfit.max() >= _RELIEF_OF_ONE or misfit.mean() >= _RELIEF_OF_ALL)


def _within_bounds(model: Model, alignment: Alignment, outliers_too: bool) -> tuple[dict[str, Trim], list[str]]:
    """A dead or shorted unit must not be trimmed away. Its channels are named, and left to alarm."""
    apart, gain = alignment.in_units()
    allowed = 0.4 * (model.high - model.low) + 0.1 * np.abs(alignment.mean) + 50 * alignment.noise
    within = (np.abs(apart) <= allowed) & (np.abs(np.log(gain)) <= np.log(MOST_GAIN))
    within &= outliers_too | ~alignment.outliers()
    offset = apart + (1 - gain) * alignment.mean
    trims = {model.channels[n]: Trim(offset=offset[n], gain=gain[n]) for n in np.flatnonzero(alignment.free & within)}
    return trims, [model.channels[n] for n in np.flatnonzero(~within)]


def _output(model: Model, first: Telemetry, commands: Commands | None, trims: dict[str, Trim]) -> Output:
    return step(model, start(model, model.mission.name, trims), Batch(first, commands))[1]


def _first_raise(model: Model, first: Telemetry, commands: Commands | None, fitted: FittedTrims) -> datetime:
    return min((each.raised for each in _output(model, first, commands, fitted.trims).changes), default=_NEVER)


def _corrected(model: Model, first: Telemetry, commands: Commands | None, trims: dict[str, Trim]) -> dict[str, Trim]:
    trace = _output(model, first, commands, trims).trace[2 * BLOCK :]
    errors, spread = (np.ma.masked_invalid(array) for array in (trace.measured - trace.expected, trace.spread))
    early = np.ma.median(errors[:EARLY_FRAMES], 0)
    weights = trust((errors - early) / (3 * spread)) / spread**2
    left = dict(zip(model.channels, ((weights * errors).sum(0) / weights.sum(0)).filled(0).tolist(), strict=True))
    return {
        name: Trim(offset=trim.offset + _DAMPING * trim.gain * left[name], gain=trim.gain)
        for name, trim in trims.items()
    }
