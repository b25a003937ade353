"""The step: reads each satellite's frames, observes them a block at a time, and hands the evidence to its tracker."""

from collections.abc import Sequence
from itertools import zip_longest

from satwarden.detection.blocks import EPOCH, fitted
from satwarden.detection.detector import Memory, Observation
from satwarden.detection.inputs import Cursor, Reading
from satwarden.engine import foreseeing
from satwarden.engine.adaptation import end_epoch
from satwarden.engine.state import Batch, Output, Samples, State, Track
from satwarden.engine.tracker import Tracker
from satwarden.errors import InputError
from satwarden.model import Model


def step(model: Model, state: State, batches: Sequence[Batch | Samples]) -> tuple[State, list[Output]]:
    """Takes one batch for each satellite, of any length.

    They are observed one after another: no result then depends on the company that a satellite keeps, and no number of
    satellites needs a program compiled for it.
    """
    followed = [_follow(model, track, batch) for track, batch in zip(state.tracks, batches, strict=True)]
    return State(tuple(track for track, _ in followed)), [output for _, output in followed]


def _follow(model: Model, track: Track, batch: Batch | Samples) -> tuple[Track, Output]:
    cursor, reading = _read(model, track.cursor, batch)
    tracker, baseline, detector = Tracker(model, track.watch, batch.recomputed), track.baseline, model.detector
    (history, means), blocks = track.memory, _blocks(reading, track.watch.frames)
    if blocks:
        history, signals = detector.perceive(history, fitted(blocks[0].frames))
    foreseeing.look_out(tracker, track.cursor, reading, batch.commands)
    for block, following in zip_longest(blocks, blocks[1:]):
        means, statistics, evidence = detector.judge(baseline, means, signals)
        observed = Observation(signals, statistics, evidence)
        if following:  # perception needs no baseline, so it runs on while the tracker reads this block
            history, signals = detector.perceive(history, fitted(following.frames))
        tracker.follow(block, observed.fetched(len(block.time_us)), baseline.usual)
        if tracker.watch.frames % EPOCH == 0:
            baseline = end_epoch(tracker, baseline)
    tracker.watch.lookout = tracker.watch.lookout and tracker.watch.lookout.trimmed()
    return Track(cursor, Memory(history, means), baseline, tracker.watch), tracker.output()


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
