"""The step: reads each satellite's frames, observes them a block at a time, and hands the evidence to its tracker."""

from collections.abc import Sequence

import jax
import numpy as np

from satwarden.detection.blocks import EPOCH, SIZES, padded_to
from satwarden.detection.inputs import Cursor, Reading
from satwarden.engine.adaptation import end_epoch
from satwarden.engine.state import Batch, Output, State, of_satellite, stacked
from satwarden.engine.tracker import Tracker
from satwarden.errors import InputError
from satwarden.model import Model


def step(model: Model, state: State, batches: Sequence[Batch]) -> tuple[State, list[Output]]:
    """Takes one batch for each satellite, of any length."""
    read = [_read(model, of_satellite(state.cursor, number), batch) for number, batch in enumerate(batches)]
    trackers = [Tracker(model, watch, batch.recomputed) for watch, batch in zip(state.watches, batches, strict=True)]
    waiting = [reading for _, reading in read]
    memory, baseline = state.memory, state.baseline
    while any(len(reading.time_us) for reading in waiting):
        room = [EPOCH - tracker.watch.frames % EPOCH for tracker in trackers]
        blocks = [reading.rows(slice(count)) for reading, count in zip(waiting, room, strict=True)]
        waiting = [reading.rows(slice(count, None)) for reading, count in zip(waiting, room, strict=True)]
        size = next(size for size in SIZES if size >= max(len(block.time_us) for block in blocks))
        frames = stacked([padded_to(size, block.frames) for block in blocks])
        memory, observed = model.detector.observe(memory, baseline, frames)
        observed, adapted = jax.tree.map(np.asarray, observed), {}
        for number, (tracker, block) in enumerate(zip(trackers, blocks, strict=True)):
            if count := len(block.time_us):
                own = of_satellite(baseline, number)
                tracker.follow(block, of_satellite(observed, (number, slice(count))), own.usual)
                if tracker.watch.frames % EPOCH == 0:
                    adapted[number] = end_epoch(tracker, own)
        if adapted:
            baseline = stacked([adapted.get(n) or of_satellite(baseline, n) for n in range(len(trackers))])
    cursor, watches = stacked([cursor for cursor, _ in read]), tuple(tracker.watch for tracker in trackers)
    return State(cursor, memory, baseline, watches), [tracker.output() for tracker in trackers]


def _read(model: Model, cursor: Cursor, batch: Batch) -> tuple[Cursor, Reading]:
    after, reading = model.detector.schema.read(cursor, batch.telemetry.in_units(model.units), batch.commands)
    if len(reading.time_us) and reading.time_us[0] <= cursor.clock_us:
        raise InputError("The engine takes frames in time order. Use Monitor or triage, which put late ones in place.")
    return after, reading
