"""An incident names only the channels that are off, and says what they did."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import satwarden
from satwarden import simulator
from satwarden.engine.incidents.account import _crowd, _switching, _with_undragged
from satwarden.engine.incidents.expectations import Expectations
from satwarden.engine.state import Batch, start
from satwarden.engine.step import step
from satwarden.trace import Trace

START, ONSET_S = datetime(2030, 1, 2, tzinfo=UTC), 5400


@pytest.fixture(scope="module")
def fly(model):
    @cache
    def fly(kind, target, rows=10**6):
        flight = simulator.simulate(2.5, 3, [simulator.Fault(kind, target, ONSET_S, size=0.8)], start=START)
        state, outputs = start(model, "sat"), []
        for first in range(0, len(flight.telemetry), rows):
            state, output = step(model, state, Batch(flight.telemetry[first : first + rows], flight.commands))
            outputs.append(output)
        revisions = [each for output in outputs for each in output.changes if each.raised >= flight.labels[0].start]
        return [each for each in revisions if each.id == revisions[0].id][-1], Trace.join(
            [each.trace for each in outputs]
        )

    return fly


@pytest.mark.parametrize(
    ("kind", "channel"), [("bias", "bus_voltage"), ("gain", "wheel_2_temp"), ("stuck", "bus_current")]
)
def test_a_failed_sensor_is_named_alone_and_is_all_the_evidence(fly, kind, channel):
    incident, _ = fly(kind, channel)
    assert incident.channels == (channel,) == tuple(each.channel for each in incident.symptoms)
    assert {name for path in incident.diagnosis.paths for name, _ in path.channels} == {channel}
    assert incident.symptoms[0].text in incident.diagnosis.summary
    assert abs(incident.onset - START - timedelta(seconds=ONSET_S)) <= timedelta(minutes=2)


def test_a_real_fault_keeps_its_effects_and_spares_a_healthy_twin(fly):
    incident, _ = fly("bearing_friction", "wheel_1")
    assert {"wheel_1_power", "wheel_1_temp"} <= set(incident.channels[:4])
    assert not [name for name in incident.channels[:5] if name.startswith(("wheel_2", "wheel_3"))]


def test_of_the_causes_channels_one_that_is_only_dragged_is_not_listed(fly):
    incident, _ = fly("cell_resistance", "battery")
    assert "battery_voltage" in incident.channels and "battery_charge" not in incident.channels


def test_of_alarms_that_read_each_other_only_the_one_that_explains_them_is_taken(fly, model):
    _, trace = fly("bias", "bus_current")
    alarmed = np.isin(model.channels, ["bus_current", "heater_current"])
    work = SimpleNamespace(model=model, expectations=Expectations(model))
    assert work.expectations.readers(alarmed)[alarmed].all()
    faulty = _with_undragged(work, trace[400:720], 140, np.zeros_like(alarmed), alarmed)
    assert np.array(model.channels)[faulty].tolist() == ["bus_current"]


def test_the_figures_of_a_sentence_are_those_of_the_plot(fly, model):
    incident, trace = fly("bias", "bus_voltage")
    before, after = map(
        float, re.fullmatch(r"rose from (\S+) V to (\S+) V since \S+ 01:30", incident.symptoms[0].text).groups()
    )
    volts = trace.measured[:, model.channels.index("bus_voltage")]
    assert before == pytest.approx(volts[520:540].mean(), abs=0.03)
    assert after - before == pytest.approx(0.8 * simulator.SENSORS["bus_voltage"].swing, abs=0.08)


def test_a_faulty_channel_does_not_drag_the_expected_values_that_are_shown(fly, model):
    _, trace = fly("gain", "wheel_2_temp")
    healthy = np.array(model.channels) != "wheel_2_temp"
    assert np.abs(trace.residuals[600:, healthy, 0]).mean(0).max() > 3  # the detector's own are dragged
    assert (np.abs(trace.measured - trace.expected) / trace.spread)[600:, healthy].mean(0).max() < 2


def test_a_short_circuit_leaves_expected_values_and_bands_possible(fly, model):
    incident, trace = fly("short_circuit", "payload")
    span = model.high - model.low
    assert (trace.expected >= model.low - span / 9).all()
    assert (trace.spread <= np.maximum(span, 1)).all()
    assert set(incident.channels[:2]) == {"payload_current", "payload_temp"}
    (told,) = (each for each in incident.symptoms if each.channel == "payload_current")
    assert told.change == "rose" and "broke its upper limit of 1.6 A" in told.text


def test_any_chunking_gives_the_same_account(fly):
    (whole, trace), (chunked, pieces) = fly("gain", "wheel_2_temp"), fly("gain", "wheel_2_temp", rows=37)
    assert chunked.symptoms == whole.symptoms
    np.testing.assert_allclose(pieces.expected, trace.expected, rtol=1e-3, atol=0.02)


def test_lesser_moves_count_only_in_a_crowd():
    moved = np.array([2.0] * 9 + [0.8] * 3 + [0.1] * 12)
    assert _crowd(moved).sum() == 12 and not _crowd(moved[4:]).any()


def test_a_state_that_was_already_going_to_and_fro_is_no_symptom():
    model = SimpleNamespace(channels=("flipping", "steady", "volts"), states={"flipping": "AB", "steady": "AB"})
    measured = np.array([[0, 0, 1], [np.nan, np.nan, 2], [1, 0, 3], [0, 1, 4]])
    assert _switching(model, SimpleNamespace(measured=measured)).tolist() == [True, False, False]


def test_an_open_incident_says_that_its_channel_is_silent_until_it_is_heard_again(bench):
    silent = pl.int_range(pl.len()).is_between(340, 799)
    frames = bench.frames(1300, [("a", 300, 900)]).with_columns(a=pl.when(~silent).then("a"))
    monitor, told = satwarden.Monitor(bench.model), []
    for part in (frames[:800], frames[800:900], frames[900:]):
        monitor.push(part, bench.commands())
        text = monitor.incidents[0].symptoms[0].text
        told.append((bool(monitor.incidents[0].cleared), "fallen silent" in text, "was back" in text))
    assert told == [(False, True, False), (False, False, False), (True, False, True)]


def test_an_incident_is_not_told_by_the_frame_that_raises_its_successor(bench):
    row = pl.int_range(pl.len())
    frames = bench.frames(900, [("a", 300, 900)]).with_columns(pl.col("a") + 40 * (row >= 700))
    first, second = satwarden.triage(frames, bench.model, bench.commands()).incidents
    assert first.cleared == second.raised and " to 40" in second.symptoms[0].text.replace("41", "40")
    assert re.match(r"rose from \S+ to 0\.\d+ ", first.symptoms[0].text)


def test_the_still_current_of_a_dead_panel_is_listed_beside_its_voltage(bench):
    def panels(count, seed):
        sun = np.sin(2 * np.pi * np.arange(count) / 100).clip(0) * (np.arange(count) % 1500 < 900)
        noise = np.random.default_rng(seed).normal(0, 0.002, (5, count))
        columns = {"volts_1": 2 + 3 * sun, "volts_2": 2 + 3 * sun, "amps_1": sun, "amps_2": sun, "idle": 0 * sun}
        noisy = {name: values + own for (name, values), own in zip(columns.items(), noise, strict=True)}
        return bench.frames(count).select("time").with_columns(**noisy)

    channels = {"volts_1": {"unit": "V"}, "volts_2": {"unit": "V"}}
    model = satwarden.fit(panels(3000, 0), satwarden.Mission(name="panels", channels=channels))
    dead = panels(600, 1).with_columns(volts_1=pl.col("idle").abs(), amps_1=pl.col("idle").reverse())
    incident = satwarden.triage(dead, model).incidents[0]
    assert set(incident.channels) == {"volts_1", "amps_1"}
    assert {each.channel: each.change for each in incident.symptoms}["amps_1"] in ("stuck", "fell")
