"""A simulated flight whose clock goes wrong while it is being commanded."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import satwarden
from satwarden import audit, runs, simulator
from satwarden.analysis.runner import Runner, open_history
from satwarden.service.registry.stored_input import stored_input
from satwarden.simulator.flight import START
from satwarden.telemetry import microseconds, moment

pytestmark = pytest.mark.filterwarnings("ignore:Frames older than the horizon", "ignore:Values in conflict")


@pytest.fixture(scope="module")
def flight():
    """Frames, commands, and the times of a START_IMAGING that worked and of the next, which was lost."""
    craft = simulator.Simulator(seed=3)
    sent = craft.branch().advance(6 * 3600)[0].commands.listed()
    worked, lost = [moment(time_us) for time_us, name in sent if name == "START_IMAGING"][:2]
    craft.lose("START_IMAGING", (lost - START).total_seconds())
    flown = craft.advance((lost - START).total_seconds() + 600)[0]
    return flown.telemetry.frame, flown.commands.frame, worked, lost


def restamped(table, since, shift):
    return table.with_columns(pl.when(pl.col("time") >= since).then(pl.col("time") + shift).otherwise("time"))


def lost_commands(notices):
    return [notice.time for notice in notices if notice.kind == "no_effect"]


@pytest.mark.parametrize("clock", ["restarts", "goes back"])
@pytest.mark.parametrize("whole_log", [False, True])
def test_commands_on_the_wrong_clock_move_with_its_frames(model, flight, tmp_path, clock, whole_log):
    frames, commands, worked, _ = flight
    since = frames["time"][frames["time"].search_sorted(worked) - 20]
    shift = datetime(1970, 1, 1, tzinfo=UTC) - since if clock == "restarts" else timedelta(days=-30)
    cuts = [START, *(since + timedelta(seconds=50 * step) for step in range(3)), worked + timedelta(minutes=5)]
    monitor = satwarden.Monitor(model)
    for first, last in zip(cuts, [*cuts[1:], frames["time"][-1] + timedelta(seconds=1)], strict=True):
        part = frames.filter(pl.col("time").is_between(first, last, "left"))
        log = commands.filter(pl.col("time").is_between(START if whole_log else first, last, "left"))
        dump = restamped(part, since, shift), restamped(log, since, shift)
        monitor.push(*dump)
        if whole_log:
            outcome = satwarden.triage(dump[0], model, dump[1], out=tmp_path / "run", append=first > START)
    right = lost_commands(satwarden.triage(frames, model, commands).notices)
    assert len(right) == 1 and lost_commands(monitor.notices) == right
    if whole_log:
        assert lost_commands(outcome.notices) == right and runs.replay(tmp_path / "run").identical


@pytest.mark.parametrize("given", ["live", "in one file", "in one file, to a run"])
def test_the_grounds_commands_are_not_called_lost_when_a_boot_is_placed_too_early(model, flight, tmp_path, given):
    frames, commands, worked, lost = flight
    down, up = worked - timedelta(minutes=12), worked - timedelta(minutes=2)
    before, after = frames.filter(pl.col("time") < down), frames.filter(pl.col("time").is_between(up, lost, "left"))
    boot = restamped(after, up, datetime(1970, 1, 1, tzinfo=UTC) - up)
    if given == "live":
        outcome = satwarden.Monitor(model)
        outcome.push(before, commands), outcome.push(boot, commands)
    else:
        out = tmp_path / "run" if "run" in given else None
        outcome = satwarden.triage(pl.concat([before, boot]), model, commands, out=out)
    assert lost_commands(outcome.notices) == []


@pytest.fixture(scope="module")
def rebooted():
    """Hours of which the last third has uptimes for stamps, after ten minutes of silence. And the ground's log."""
    flown = simulator.simulate(hours=9, seed=3)
    frames, up = flown.telemetry.frame, START + timedelta(hours=6)
    heard = frames.filter(~pl.col("time").is_between(up - timedelta(minutes=10), up, "left"))
    return restamped(heard, up, datetime(1970, 1, 1, tzinfo=UTC) - up), flown.commands.frame, up


def test_a_backtest_sees_the_same_commands_beside_a_moved_boot_as_triage_does(model, rebooted):
    frames, commands, _ = rebooted
    archive, model, log = open_history(frames, model, commands, None)
    trace = Runner(model, log).advance(archive.whole()).trace
    shown = satwarden.triage(frames, model, commands).scores("payload_current")
    assert shown["expected"].to_numpy() == pytest.approx(trace.expected[:, model.channels.index("payload_current")])


def test_nothing_is_learned_from_commands_beside_a_moved_boot(bench):
    frames, sent = bench.frames(3000), np.cumsum(np.random.default_rng(0).integers(40, 90, 44))
    kicked = np.convolve(np.isin(np.arange(3000), sent), np.ones(12))[:3000]
    frames = frames.with_columns(pl.col("a") + kicked).filter(~pl.int_range(3000).is_between(1000, 1029))
    frames = restamped(frames, bench.time(1030), datetime(1970, 1, 1, tzinfo=UTC) - bench.time(1030))
    [effect] = satwarden.fit(frames, commands=bench.commands(*sent.tolist())).forecaster.effects.commands
    assert effect.uses == np.sum(sent < 1000)
    assert [(each.channel, round(each.change)) for each in effect.reactions] == [("a", 1)]


def test_a_runs_stored_input_keeps_them_unknown_for_another_model(model, rebooted, tmp_path):
    frames, commands, up = rebooted
    satwarden.triage(frames[2050:2200], model, commands, out=tmp_path / "run")
    with audit.read_store(tmp_path / "run") as store:
        _, log = stored_input(store)
    assert log.knows(microseconds(up) - np.array([15, 8]) * 60 * 10**6).tolist() == [True, False]


def test_commands_that_came_with_a_dump_from_the_past_are_not_laid_on_the_true_past(bench):
    frames, back = bench.frames(700), timedelta(hours=-1)
    monitor = satwarden.Monitor(bench.model)
    monitor.push(frames[:600], bench.commands())
    monitor.push(restamped(frames[600:], bench.START, back), bench.commands(650 - 360))
    assert (monitor.intake.set_aside_commands, monitor.intake.late_commands) == (1, 0)


def test_commands_of_a_leap_ahead_are_not_called_lost_when_the_true_clock_reaches_them(model, flight):
    frames, commands, worked, _ = flight
    since, until, ahead = worked - timedelta(minutes=3), worked + timedelta(minutes=3), timedelta(minutes=55)
    monitor = satwarden.Monitor(model)
    for during in (pl.col("time") < since, pl.col("time").is_between(since, until, "left")):
        monitor.push(*(restamped(table.filter(during), since, ahead) for table in (frames, commands)))
    for part in frames.filter(pl.col("time") >= until).iter_slices(100):
        monitor.push(part, commands.filter(pl.col("time").is_between(until, part["time"][-1])))
    assert [leap.state for leap in monitor.leaps] == ["aside"]
    assert lost_commands(monitor.notices) == lost_commands(satwarden.triage(frames, model, commands).notices)
