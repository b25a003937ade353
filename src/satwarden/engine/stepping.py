"""The step: reads a satellite's frames, observes them a block at a time, and hands the evidence to its tracker."""

from itertools import zip_longest

from satwarden.accelerator import on_one_blas_thread
from satwarden.detection.blocks import EPOCH, fitted
from satwarden.detection.detector import Memory, Observation
from satwarden.detection.inputs import Cursor, Reading
from satwarden.engine import foreseeing
from satwarden.engine.adaptation import end_epoch
from satwarden.engine.state import Batch, Output, Samples, State
from satwarden.engine.tracker import Tracker
from satwarden.errors import InputError
from satwarden.model import Model


@on_one_blas_thread
def step(model: Model, state: State, batch: Batch | Samples) -> tuple[State, Output]:
    """Takes a batch of any length."""
    cursor, reading = _read(model, state.cursor, batch)
    tracker, baseline, detector = Tracker(model, state.watch, batch.recomputed), state.baseline, model.detector
    (history, means), blocks = state.memory, _blocks(reading, state.watch.frames)
    if blocks:
        history, signals = detector.perceive(history, fitted(blocks[0].frames))
    foreseeing.look_out(tracker, state.cursor, reading, batch.commands)
    for block, following in zip_longest(blocks, blocks[1:]):
        means, statistics, evidence = detector.judge(baseline, means, signals)
        observed = Observation(signals, statistics, evidence)
        if following:  # perception needs no baseline, so it runs on while the tracker reads this block
            history, signals = detector.perceive(history, fitted(following.frames))
        tracker.follow(block, observed.fetched(len(block.time_us)), baseline.usual)
        if tracker.watch.frames % EPOCH == 0:
            baseline = end_epoch(tracker, baseline)
    tracker.watch.lookout = tracker.watch.lookout and tracker.watch.lookout.trimmed()
    return State(cursor, Memory(history, means), baseline, tracker.watch), tracker.output()


def _blocks(reading: Reading, frames_before: int) -> list[Reading]:
    count, room = len(reading.time_us), EPOCH - frames_before % EPOCH
    if count <= room:
        return [reading] if count else []
    return [reading.rows(slice(max(end - EPOCH, 0), end)) for end in range(room, count + EPOCH, EPOCH)]


def _read(model: Model, cursor: Cursor, batch: Batch | Samples) -> tuple[Cursor, Reading]:
    if isinstance(batch, Samples):
        after, reading = model.detector.schema.read_numbers(cursor, batch.time_us, batch.raw, batch.commands)
    else:
        after, reading = model.detector.schema.read(cursor, batch.telemetry.in_units(model.units), batch.commands)
    if len(reading.time_us) and reading.time_us[0] <= cursor.clock_us:
        raise InputError("The engine takes frames in time order. Use Monitor or triage, which put late ones in place.")
    return after, reading
