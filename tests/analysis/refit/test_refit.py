import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

import satwarden
from satwarden.cli import app
from satwarden.feedback import KernelNoise
from satwarden.mission import Mission
from satwarden.simulator import Fault, simulate
from satwarden.telemetry import Label

START = datetime(2030, 1, 3, tzinfo=UTC)


@pytest.fixture(scope="module")
def day():
    """With a fault in the part to learn from, and one in the part held back."""
    faults = [Fault("bias", "bus_voltage", start_s=hour * 3600, size=1, duration_s=1800) for hour in (5, 22.5)]
    return simulate(24, seed=3, faults=faults, start=START)


@pytest.fixture
def offer(monkeypatch):
    """Makes `fit` return a given candidate, and keeps the labels that it was given. Fewer faults are seeded."""

    def install(candidate):
        given = []

        def fit(archive, mission, commands, labels, seed, progress):
            given.extend(labels)
            return candidate

        monkeypatch.setattr("satwarden.models.training.fit", fit)
        monkeypatch.setattr("satwarden.analysis.refit.backtest.SEEDED_FAULTS", 6)
        return given

    return install


def with_thresholds(model, **changes):
    return replace(model, detector=replace(model.detector, thresholds=replace(model.detector.thresholds, **changes)))


def deaf(model):
    reach = model.detector.thresholds.reach
    return with_thresholds(model, reach=reach._replace(in_use=reach.in_use & False))


def jumpy(model):
    return with_thresholds(model, factor=0.02 * model.detector.thresholds.factor)


def failed(result):
    return {check.name for check in result.checks if not check.passed}


def test_a_sound_refit_is_saved_and_has_not_learned_the_unlabelled_fault(model, day, tmp_path):
    result = satwarden.refit(day.telemetry, model, tmp_path / "new.model", commands=day.commands)
    assert failed(result) == set()
    assert satwarden.load(tmp_path / "new.model").id == result.model.id != model.id
    assert result.model.mission == model.mission
    place, volts = model.channels.index("bus_voltage"), day.telemetry.frame["bus_voltage"]
    assert result.model.high[place] - result.model.low[place] < 0.9 * (volts.max() - volts.min())
    assert any("incident of the old model" in note for note in result.notes)


def test_a_deaf_candidate_fails_and_nothing_is_written(model, day, offer, tmp_path):
    offer(deaf(model))
    day.save(tmp_path)
    model.save(tmp_path / "old.model")
    files = {"model": "old.model", "out": "new.model", "commands": "commands.csv", "labels": "labels.csv"}
    command = ["refit", str(tmp_path / "telemetry.csv"), *(f"--{key}={tmp_path / name}" for key, name in files.items())]
    result = CliRunner().invoke(app, command)
    assert (result.exit_code, result.stdout.count("FAILED")) == (1, 2)
    assert "lost the label from 2030-01-03 22:30:00" in result.stdout
    assert not (tmp_path / "new.model").exists()


def test_a_jumpy_candidate_fails(model, healthy, offer):
    offer(jumpy(model))
    model = replace(model, kernel_noise=KernelNoise(backend="ideal", prototypes=4, shots=1, variance=1e-12))
    result = satwarden.refit(healthy.telemetry, model, commands=healthy.commands)
    assert "Healthy stretches that end in alarm" in failed(result)
    assert json.loads(json.dumps(result.to_dict()))["model"] is None
    assert any("novelty band" in note for note in result.notes)


@pytest.mark.parametrize("is_labelled", [False, True])
def test_a_candidate_need_not_repeat_a_slight_alarm_that_nobody_confirmed(bench, offer, is_labelled):
    offer(deaf(bench.model))
    frames = bench.frames(20_000, seed=5)
    frames = frames.with_columns(pl.col("a") + 0.07 * pl.int_range(pl.len()).is_between(17_000, 17_100))
    [slight] = satwarden.triage(frames, bench.model).incidents
    labels = [Label(slight.onset, slight.cleared)] * is_labelled
    check = satwarden.refit(frames, bench.model, labels=labels).checks[2]
    assert (check.name, check.old, check.candidate, check.passed) == ("Known faults found", 1, 0, not is_labelled)


def test_a_candidate_must_find_a_low_score_that_lasted(bench, offer):
    old = bench.model.with_mission(Mission.model_validate({"detection": {"standing_after_s": 600}}))
    offer(deaf(old))
    frames = bench.frames(20_000, seed=5)
    frames = frames.with_columns(pl.col("a") + 0.07 * pl.int_range(pl.len()).is_between(17_000, 17_100))
    [lasting] = satwarden.triage(frames, old).incidents
    assert lasting.score < 2 and lasting.cleared
    assert not satwarden.refit(frames, old).checks[2].passed


def test_a_model_ties_with_itself_and_fit_is_kept_from_the_held_back_part(model, healthy, offer):
    given, end = offer(model), healthy.telemetry.frame["time"][-1]
    late = Label(end - timedelta(minutes=5), end, component="radio")
    result = satwarden.refit(healthy.telemetry, model, commands=healthy.commands, labels=[late])
    assert result.passed
    assert all(check.old == check.candidate for check in result.checks)
    assert Label(*result.held_back) in given
    assert late not in given


def test_an_export_in_another_letter_case_is_learned_under_the_old_names(model, healthy, monkeypatch):
    def fit(archive, *_, **__):
        raise LookupError(archive.whole().channels)

    monkeypatch.setattr("satwarden.models.training.fit", fit)
    with pytest.raises(LookupError) as given:
        satwarden.refit(healthy.telemetry.frame.rename(str.upper), model, commands=healthy.commands)
    assert given.value.args == (healthy.telemetry.channels,)


def test_what_follows_a_standing_change_is_learned_and_the_result_says_so(model, offer):
    brief = model.mission.detection.model_copy(update={"standing_after_s": 7200})
    old = model.with_mission(model.mission.model_copy(update={"detection": brief}))
    given, flight = offer(old), simulate(24, seed=3, start=START)
    shifted = flight.telemetry.frame.with_columns(pl.col("radio_temp") + 20 * (pl.int_range(pl.len()) > 1500))
    result = satwarden.refit(shifted, old, commands=flight.commands)
    assert any("radio_temp" in note and "standing change" in note for note in result.notes)
    left_out = [any(each.start <= START + timedelta(hours=hour) <= each.end for each in given) for hour in (5, 12)]
    assert left_out == [True, False]


def test_too_little_data_and_an_existing_file_are_refused(model, healthy, tmp_path):
    with pytest.raises(satwarden.SatwardenError, match="too little healthy data"):
        satwarden.refit(healthy.telemetry[:600], model)
    model.save(tmp_path / "sat.model")
    with pytest.raises(satwarden.SatwardenError, match="exists already"):
        satwarden.refit(healthy.telemetry, model, tmp_path / "sat.model")
