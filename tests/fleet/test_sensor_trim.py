import numpy as np
import polars as pl
import pytest

from satwarden import _packing
from satwarden.channels import Trim
from satwarden.engine.state import Batch, start
from satwarden.engine.step import step
from satwarden.fleet import sensor_trim
from satwarden.fleet.sensor_trim import fit_trims
from satwarden.ingest import open_telemetry
from satwarden.simulator import Fault, simulate
from satwarden.simulator.constellation import constellation
from satwarden.telemetry import Telemetry


@pytest.fixture(scope="module")
def sibling():
    return constellation(3, hours=3.5, seed=7, events=(), unrelated=0).flights["sat03"]


def watch(model, telemetry, commands, trimmed=True):
    trims = fit_trims(model, open_telemetry(telemetry), commands).trims if trimmed else {}
    state, output = step(model, start(model, "sat", trims), Batch(telemetry, commands))
    return state, list({view.id: view for view in output.changes}.values())


def test_a_sibling_is_quiet_only_once_trimmed_and_its_state_is_small(model, sibling):
    assert watch(model, sibling.telemetry[:300], sibling.commands, trimmed=False)[1]
    state, incidents = watch(model, sibling.telemetry, sibling.commands)
    assert not incidents
    assert len(_packing.pack(state)) < 1_000_000


def test_the_model_s_own_satellite_needs_none(model, faulty):
    assert not fit_trims(model, open_telemetry(faulty.telemetry), faulty.commands).trims


def test_a_short_stream_of_the_model_s_own_satellite_gets_no_trim(model):
    """Begun on a steep slope, the relations' moving averages lag, and that looks like an offset."""
    flight = simulate(8, seed=100)
    for begin in range(0, 2700, 20):
        first = open_telemetry(flight.telemetry[begin : begin + sensor_trim.LEAST_FRAMES])
        assert not fit_trims(model, first, flight.commands).trims, begin


def test_known_errors_are_found_and_a_fault_in_the_first_orbit_is_not_taken_for_one(model):
    flight = simulate(3, seed=5, faults=[Fault("bearing_friction", "wheel_1", start_s=4000, size=0.3)])
    frame = flight.telemetry.frame.with_columns(pl.col("bus_voltage") + 0.1, pl.col("wheel_1_power") * 1.03 + 0.2)
    trims = fit_trims(model, open_telemetry(frame), flight.commands).trims
    for name, true, reads, within in (("bus_voltage", 28, 28.1, 0.02), ("wheel_1_power", 2.5, 2.775, 0.08)):
        assert trims[name].gain * true + trims[name].offset == pytest.approx(reads, abs=within)
    (incident,) = watch(model, Telemetry(frame), flight.commands)[1]
    assert incident.channels[0].startswith("wheel_1")
    assert 0 <= incident.raised.timestamp() - flight.labels[0].start.timestamp() < 600


@pytest.mark.parametrize("offset", [0, 0.2], ids=["the model's own satellite", "a sibling"])
def test_a_fault_in_the_first_minutes_is_raised_when_it_begins_and_stays_open(model, offset):
    flight = simulate(3, seed=2, faults=[Fault("bias", "bus_voltage", start_s=1200)])
    frame = flight.telemetry.frame.with_columns(pl.col("wheel_1_power") + offset)
    (incident,) = watch(model, Telemetry(frame), flight.commands)[1]
    assert incident.raised >= flight.labels[0].start
    assert (incident.channels[0], incident.cleared) == ("bus_voltage", None)


def test_a_trim_that_its_window_bent_into_alarm_is_made_again_on_less(model, sibling, monkeypatch):
    """A fault bends it so only under thresholds as fine as days of training give, so here the bend is put in."""
    correct = sensor_trim._corrected

    def bent(model, first, commands, trims):
        bend = {"computer_current": Trim(offset=0.3)} if len(first) > sensor_trim.WINDOW // 2 else {}
        return correct(model, first, commands, trims) | bend

    monkeypatch.setattr(sensor_trim, "_corrected", bent)
    found = fit_trims(model, open_telemetry(sibling.telemetry), sibling.commands)
    assert "first 512 frames" in found.notes[0] and abs(found.trims["computer_current"].offset) < 0.1


def test_a_unit_that_is_dead_from_the_start_is_left_to_alarm(model, sibling):
    dead = Telemetry(sibling.telemetry.frame.with_columns(pl.col("computer_current") + 0.3))
    found = fit_trims(model, open_telemetry(dead), sibling.commands)
    assert "computer_current" not in found.trims and "computer_current" in found.notes[-1]
    assert "computer_current" in watch(model, dead[:300], sibling.commands)[1][0].channels


@pytest.mark.parametrize(
    ("fault", "channel"),
    [
        (Fault("bearing_friction", "wheel_1", start_s=0, size=0.3), "wheel_1_power"),
        (Fault("bias", "battery_current", start_s=0, size=0.8), "battery_current"),
    ],
)
def test_a_fault_from_a_sibling_s_first_frame_is_not_trimmed_away(model, fault, channel):
    flight, random = simulate(3, seed=5, faults=[fault]), np.random.default_rng(1)
    frame = flight.telemetry.frame.with_columns(
        pl.col(source.name) + 0.05 * span * random.normal()
        for source, span in zip(model.detector.schema.monitored, model.high - model.low, strict=True)
        if source.kind == "measurement"
    )
    assert channel in fit_trims(model, open_telemetry(frame), flight.commands, outliers_too=True).trims
    incidents = watch(model, Telemetry(frame), flight.commands)[1]
    assert any(channel in view.channels and not view.cleared for view in incidents)


def test_blanks_a_missing_channel_and_a_short_stream_are_borne(model, sibling):
    frame, kept = sibling.telemetry.frame, np.random.default_rng(0).random(len(sibling.telemetry)) > 0.3
    ragged = frame.drop("radio_temp").with_columns(pl.when(pl.Series(kept)).then("array_temp").alias("array_temp"))
    trims = fit_trims(model, open_telemetry(ragged)).trims
    assert "array_temp" in trims and "radio_temp" not in trims
    assert "not trimmed" in fit_trims(model, open_telemetry(frame[:100])).notes[0]
