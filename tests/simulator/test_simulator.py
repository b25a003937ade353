from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from satwarden import SatwardenError
from satwarden.simulator import COMMANDS, COMPONENT_FAULTS, SENSOR_FAULTS, SENSORS, Fault, Simulator, mission, simulate

HOUR = 3600


def moved(flight, reference):
    """The channels that differ from the same flight without the fault, by more than their noise."""
    gap = (flight.telemetry.frame.select(*SENSORS) - reference.telemetry.frame.select(*SENSORS)).select(pl.all().abs())
    return {name for name, sensor in SENSORS.items() if gap[name].max() > 3 * sensor.noise + sensor.resolution}


def breached(flight):
    frame = flight.telemetry.frame
    return {
        name
        for name, (low, high) in ((name, sensor.limits) for name, sensor in SENSORS.items())
        if (low is not None and frame[name].min() < low) or (high is not None and frame[name].max() > high)
    }


def test_healthy_satellites_keep_their_limits_and_visit_every_routine_mode():
    for flight in Simulator(satellites=5).advance(48 * HOUR):
        frame = flight.telemetry.frame
        assert not breached(flight)
        assert set(frame["mode"]) == {"SUN_POINTING", "SLEW", "IMAGING", "DOWNLINK"}
        assert frame["sunlit"].mean() == pytest.approx(0.64, abs=0.02)
        assert frame.filter(sunlit=0)["array_current"].max() < 0.15
        assert 0.1 < (frame["heater_current"] > 0.1).mean() < 0.6


def test_the_mission_covers_every_channel(healthy):
    assert {*mission().owners, *mission().context} == set(healthy.telemetry.channels)


def test_the_spacecraft_knows_every_command_in_its_policy():
    listed = {command for procedure in mission().policy.procedures for command in procedure.commands}
    assert {"ENTER_SAFE_MODE", "SPARE_FOR_WHEEL_1", "ISOLATE_RADIO"} <= listed <= set(COMMANDS)


@pytest.mark.parametrize("cadence_s", [0.5, 10, 97])
def test_a_flight_depends_on_neither_the_pieces_nor_the_fleet(cadence_s):
    faults = [Fault("stuck", "array_temp", 900), Fault("bearing_friction", "wheel_2", 500, ramp_s=4000)]
    whole = simulate(2, seed=3, faults=faults, cadence_s=cadence_s)
    fleet = Simulator(satellites=3, seed=3, cadence_s=cadence_s)
    for fault in faults:
        fleet.inject(fault)
    pieces = [fleet.advance(duration_s)[0] for duration_s in (100, 1234, 3000, 2866)]
    assert_frame_equal(pl.concat(piece.telemetry.frame for piece in pieces), whole.telemetry.frame)
    assert_frame_equal(pl.concat(piece.commands.frame for piece in pieces), whole.commands.frame)
    assert np.median(whole.telemetry.intervals_s("bus_voltage")) == cadence_s


def test_the_seed_changes_the_schedule():
    assert not simulate(6, seed=1).commands.frame.equals(simulate(6, seed=2).commands.frame)


@pytest.mark.parametrize("kind", COMPONENT_FAULTS)
def test_a_component_fault_shows_in_its_component_and_spreads_only_along_the_graph(kind, healthy):
    component = COMPONENT_FAULTS[kind][0]
    flight = simulate(12, faults=[Fault(kind, component, start_s=HOUR, size=0.8)])
    assert flight.telemetry.frame[:360].equals(healthy.telemetry.frame[:360])
    reached = {component}
    for _ in mission().components:
        reached |= {link.target for link in mission().dependencies if link.source in reached}
    disturbed = {SENSORS[name].component for name in moved(flight, healthy)}
    assert component in disturbed
    assert disturbed <= reached
    assert [(label.component, label.kind, label.fault) for label in flight.labels] == [(component, "component", kind)]


@pytest.mark.parametrize("kind", SENSOR_FAULTS)
def test_a_sensor_fault_moves_one_channel_for_as_long_as_its_label(kind, healthy):
    flight = simulate(12, faults=[Fault(kind, "wheel_1_temp", start_s=HOUR, duration_s=HOUR)])
    (label,) = flight.labels
    assert moved(flight, healthy) == {label.channel} == {"wheel_1_temp"}
    assert label.end - label.start == timedelta(seconds=HOUR - 10)
    outside = ~pl.col("time").is_between(label.start, label.end)
    assert flight.telemetry.frame.filter(outside).equals(healthy.telemetry.frame.filter(outside))


@pytest.mark.parametrize(
    ("fault", "command", "channel"),
    [
        (Fault("bearing_friction", "wheel_2", 0, size=1), "SPARE_FOR_WHEEL_2", "pointing_error"),
        (Fault("short_circuit", "radio", 0, size=1), "ISOLATE_RADIO", "bus_current"),
        (Fault("short_circuit", "payload", 0, size=1), "ENTER_SAFE_MODE", "payload_temp"),
    ],
)
def test_a_response_changes_its_own_branch_only(fault, command, channel):
    left_alone = Simulator()
    left_alone.inject(fault)
    left_alone.advance(HOUR)
    rescued = left_alone.branch()
    rescued.send(command)
    (better,), (worse,) = rescued.advance(2 * HOUR), left_alone.advance(2 * HOUR)
    assert better.commands.frame["command"][0] == command
    assert better.telemetry.frame[channel].mean() < 0.7 * worse.telemetry.frame[channel].mean()
    assert worse.telemetry.frame.equals(simulate(3, faults=[fault]).telemetry.frame[360:])


def test_safe_mode_suspends_the_schedule_until_it_is_left():
    simulator = Simulator()
    simulator.send("ENTER_SAFE_MODE")
    assert set(simulator.advance(6 * HOUR)[0].telemetry.frame["mode"]) == {"SAFE"}
    simulator.send("EXIT_SAFE_MODE")
    assert "IMAGING" in simulator.advance(6 * HOUR)[0].telemetry.frame["mode"]


def test_ageing_and_drift_are_slow():
    def year(**wear):
        return Simulator(cadence_s=600, **wear).advance(365 * 24 * HOUR)[0].telemetry.frame

    new, aged, drifted = year(), year(ageing=1), year(sensor_drift=0.1)
    loss = 1 - aged["array_current"].to_numpy().reshape(365, -1).sum(1) / new["array_current"].to_numpy().reshape(
        365, -1
    ).sum(1)
    assert loss[[0, -1]] == pytest.approx([0, 0.025], abs=0.003)
    error = np.abs((drifted["wheel_1_speed"] - new["wheel_1_speed"]).to_numpy())
    assert error[:144].max() <= 2 < error[-144:].min()


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        (lambda: Fault("rust", "radio", 0), "bearing_friction"),
        (lambda: Fault("bias", "bus_volts", 0), "bus_voltage"),
        (lambda: Fault("latch_up", "computer", 0, size=3), "0 to 1"),
        (lambda: Simulator().send("DANCE"), "ENTER_SAFE_MODE"),
        (lambda: Simulator().advance(0), "Advance by"),
        (lambda: Simulator(cadence_s=0), "cadence"),
    ],
)
def test_mistakes_name_their_remedy(mistake, remedy):
    with pytest.raises(SatwardenError, match=remedy):
        mistake()


def test_a_timed_command_runs_when_due_unless_it_is_lost():
    craft = Simulator()
    craft.send("ISOLATE_RADIO", at_s=1005)
    deaf = craft.branch()
    deaf.lose("ISOLATE_RADIO", 1005)
    craft.advance(500), deaf.advance(500)
    (obeyed,), (ignored,) = craft.advance(700), deaf.advance(700)
    assert obeyed.commands.frame.equals(ignored.commands.frame)
    assert (obeyed.telemetry.frame["radio_current"] < 0.05).arg_true()[0] == 51
    assert ignored.telemetry.frame["radio_current"].min() > 0.05
