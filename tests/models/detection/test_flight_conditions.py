"""Dirt, passes, other cadences, lasting faults and histories with faults in them, from telemetry to incidents."""

import numpy as np
import polars as pl
import pytest

import satwarden
from satwarden import audit
from satwarden.feedback import AcceptChange
from satwarden.ingest import ReadOptions, read_telemetry
from satwarden.mission import Mission
from satwarden.models.training import first_look
from satwarden.models.training.survey import survey
from satwarden.runs import records
from satwarden.simulator import Fault, simulate

START, STEP = np.datetime64("2025-03-01", "us"), np.timedelta64(30, "s")
DAY = 2880


def craft(rows, seed=1, **changes):
    noise, turn = np.random.default_rng(seed).normal(size=(4, len(rows))), 2 * np.pi * rows / 190
    columns = {
        "volts": 7.8 + 0.3 * np.sin(turn) + 0.01 * noise[0],
        "amps": 1.2 + 0.4 * np.cos(turn) + 0.02 * noise[1],
        "panel": 15 + 8 * np.sin(turn - 0.6) + 0.15 * noise[2],
        "box": 20 + 2 * np.sin(turn - 1.2) + 0.05 * noise[3],
    }
    return pl.DataFrame({"time": START + rows * STEP} | {k: v + changes.get(k, 0) for k, v in columns.items()})


def row(time):
    return int((np.datetime64(time.replace(tzinfo=None)) - START) / STEP)


@pytest.fixture(scope="module")
def fitted():
    """Of dirty data: one sample in a hundred is a fill value."""
    frame = craft(np.arange(3000), seed=0)
    holes = pl.Series(np.random.default_rng(0).random(3000) < 0.01)
    return satwarden.fit(frame.with_columns(frame["box"].set(holes, 65535)))


def found(model, frame):
    return satwarden.triage(frame, model=model).incidents


def test_corrupt_values_are_counted_in_the_result_the_report_and_the_record(fitted, tmp_path):
    frame = craft(np.arange(1000))
    outcome = satwarden.triage(frame.with_columns(frame["amps"].scatter([5, 500], -999)), fitted, out=tmp_path / "run")
    assert outcome.incidents == []
    assert outcome.set_aside == {"fill values": {"amps": 2}}
    assert [(each.kind, each.channels) for each in outcome.notices] == [("data_quality", ("amps",))]
    report = (tmp_path / "run/report.html").read_text()
    assert "fill values: 2, on amps" in report
    assert "this model can miss" in report
    with audit.open_store(tmp_path / "run") as store:
        assert [entry.record.counts for entry in store.entries(records.ValuesSetAside)] == [outcome.set_aside]


@pytest.mark.parametrize("reading", [0.0, 65535.0])
def test_a_dead_channel_is_critical_and_stays_open(fitted, reading):
    frame = craft(np.arange(4 * DAY))
    [incident] = found(fitted, frame.with_columns(frame["volts"].scatter(range(500, 4 * DAY), reading)))
    assert (incident.channels[0], incident.severity, incident.cleared) == ("volts", "critical", None)


def test_a_panel_that_reads_only_a_little_less_than_in_eclipse_is_dead():
    rng, rows = np.random.default_rng(0), np.arange(3000)
    lit = rows // 100 % 2
    frame = craft(rows).with_columns(pl.Series("panel (mV)", 800 + 4400 * lit + rng.normal(0, 9, 3000).round()))
    dead = pl.Series("panel (mV)", rng.choice([0, 1.5, 3], 3000, p=[0.1, 0.8, 0.1]))
    frame = frame.drop("panel")
    first = found(satwarden.fit(frame), frame.with_columns(dead))[0]
    assert (first.channels[0], first.severity, first.cleared) == ("panel (mV)", "critical", None)


def test_a_fault_that_is_there_from_the_first_frame_is_raised_and_stays_open(fitted):
    [incident] = found(fitted, craft(np.arange(2000), box=1.5))
    assert (incident.channels[0], incident.cleared) == ("box", None)


def test_a_worsening_is_a_new_linked_incident_and_each_clears_when_its_own_change_is_gone(fitted):
    rows = np.arange(7 * DAY)
    change = 0.5 * ((rows >= 500) & (rows < 6 * DAY)) + 1.5 * ((rows >= 4 * DAY) & (rows < 4 * DAY + 200))
    first, second = found(fitted, craft(rows, amps=change))
    assert (first.follows, second.follows) == (None, first.id)
    assert 4 * DAY <= row(second.raised) < 4 * DAY + 30
    assert 4 * DAY + 200 < row(second.cleared) < 4 * DAY + 700
    assert 6 * DAY < row(first.cleared) < 6 * DAY + 750


@pytest.mark.parametrize(("size", "rise"), [(2, 1), (-10, 1), (2, 300)])
def test_the_end_of_a_standing_change_leaves_nothing_open(fitted, size, rise):
    rows = np.arange(4 * DAY)
    incidents = found(fitted, craft(rows, amps=size * np.clip((rows - 500) / rise, 0, 1) * (rows < 3 * DAY)))
    assert [bool(each.cleared) for each in incidents] == [True]


def test_a_fault_that_comes_just_as_a_standing_change_ends_is_raised(fitted):
    rows = np.arange(4 * DAY)
    _, second = found(fitted, craft(rows, amps=2.0 * (rows >= 500) * (rows < 3 * DAY), box=1.0 * (rows >= 3 * DAY + 5)))
    assert "box" in second.channels and second.cleared is None
    assert row(second.raised) < 3 * DAY + 200


@pytest.mark.parametrize(("channel", "drift"), [("box", 1), ("box", -1), ("volts", 0.2), ("panel", 2.5)])
def test_a_drift_beside_a_standing_change_is_one_incident_that_stays_open(fitted, channel, drift):
    rows = np.arange(5 * DAY)
    frame = craft(rows, amps=2.0 * (rows >= 500), **{channel: drift * np.clip(rows / DAY - 2, 0, 1)})
    first, second = found(fitted, frame)
    assert (first.channels, first.cleared, second.channels, second.cleared) == (("amps",), None, (channel,), None)
    assert row(second.raised) < 3 * DAY + 256


def test_and_beside_an_accepted_one_however_the_frames_are_cut(fitted):
    rows = np.arange(5 * DAY)
    frame = craft(rows, amps=2.0 * (rows >= 500), box=np.clip(rows / DAY - 2, 0, 1) * (rows < 4.5 * DAY))
    courses = []
    for length in (DAY, 1000):
        monitor = satwarden.Monitor(fitted)
        monitor.push(frame[:2500])
        monitor.hear(AcceptChange(channel="amps"))
        for part in frame[2500:].iter_slices(length):
            monitor.push(part)
        courses.append([(each.channels, row(each.raised), row(each.cleared)) for each in monitor.incidents[1:]])
    [(channels, raised, cleared)] = courses[0]
    assert courses[0] == courses[1] and channels == ("box",)
    assert raised < 3 * DAY and 4.5 * DAY < cleared < 4.7 * DAY


@pytest.mark.parametrize("is_ignored", [False, True])
def test_and_beside_a_channel_that_is_silent_or_ignored(fitted, is_ignored):
    rows = np.arange(4 * DAY)
    frame = craft(rows, box=np.clip(rows / DAY - 2, 0, 1)).with_columns(pl.when(pl.Series(rows < 500)).then("amps"))
    [incident] = satwarden.triage(frame, fitted, options=ReadOptions(ignore=["amps"] * is_ignored)).incidents
    assert (incident.channels, incident.cleared) == (("box",), None)
    assert 2 * DAY < row(incident.raised) < 3 * DAY


def test_and_on_a_neighbour_that_was_itself_silent_at_first(fitted):
    rows = np.arange(6 * DAY)
    heard = {"amps": rows < 500, "box": (rows < 1500) | (rows > 4500)}
    frame = craft(rows, box=np.clip(rows / DAY - 3, 0, 1))
    [incident] = found(fitted, frame.with_columns(pl.when(pl.Series(heard[name])).then(name) for name in heard))
    assert (incident.channels, incident.cleared) == (("box",), None) and row(incident.raised) > 3 * DAY


def test_and_on_one_that_is_sampled_in_few_of_the_frames():
    rows, seldom = np.arange(4 * DAY), pl.when(pl.int_range(pl.len()) % 8 == 0).then("box")
    model = satwarden.fit(craft(np.arange(6000), seed=0).with_columns(seldom))
    frame = craft(rows, amps=2.0 * (rows >= 500), box=np.clip(rows / DAY - 2, 0, 1))
    assert [each.channels for each in found(model, frame.with_columns(seldom))] == [("amps",), ("box",)]


def accepting(model, frame, channel, at):
    monitor = satwarden.Monitor(model)
    monitor.push(frame[:at])
    monitor.hear(AcceptChange(channel=channel))
    monitor.push(frame[at:])
    return [(each.channels, bool(each.cleared)) for each in monitor.incidents]


@pytest.mark.parametrize("drift", [0, 1])
def test_and_on_one_whose_own_change_was_accepted_too(fitted, drift):
    rows = np.arange(5 * DAY)
    frame = craft(rows, amps=2.0 * (rows >= 500), box=3 * (rows >= 500) + drift * np.clip(rows / DAY - 2, 0, 1))
    assert accepting(fitted, frame, "amps", 1500) == [(("amps", "box"), True), *[(("box",), False)] * drift]


def test_accepting_a_second_change_raises_nothing_on_what_it_drags(fitted):
    rows = np.arange(4 * DAY)
    frame = craft(rows, amps=2.0 * (rows >= 500), box=3.0 * (rows >= 3 * DAY))
    assert accepting(fitted, frame, "box", 3 * DAY + 600) == [(("amps",), False), (("box",), True)]


def test_a_standing_change_that_shows_only_in_sunlight_hides_no_fault_in_eclipse(fitted):
    rows = np.arange(4 * DAY)
    lit, dark = rows % 570 < 370, (rows % 570 > 400) & (rows % 570 < 540)
    _, second, *_ = found(fitted, craft(rows, amps=2.0 * (rows >= 500) * lit, box=0.4 * (rows > 3 * DAY) * dark))
    assert second.channels == ("box",)


def test_a_drift_of_the_standing_channel_itself_is_raised(fitted):
    rows = np.arange(4 * DAY)
    first, second, *_ = found(fitted, craft(rows, amps=0.5 * (rows >= 500) + np.clip(rows / DAY - 2, 0, 1)))
    assert (second.follows, second.channels, first.cleared) == (first.id, ("amps",), None)


def test_a_standing_change_goes_on_scoring_over_the_threshold(fitted):
    rows = np.arange(3 * DAY)
    outcome = satwarden.triage(craft(rows, amps=0.5 * (rows >= 500)), fitted)
    assert [each.kind for each in outcome.notices] == ["standing_change"]
    assert outcome.scores("amps")["score"].tail(200).min() > 1


def test_a_step_within_a_slow_channel_s_range_stays_open_until_it_steps_back():
    def seasonal(hours, seed):
        level = 22 + 3 * np.sin(2 * np.pi * hours / 1000) + np.random.default_rng(seed).normal(0, 0.02, len(hours))
        return pl.DataFrame({"time": START + hours * np.timedelta64(1, "h"), "wheel": level})

    hours = np.arange(3000, 4500)
    stepped = seasonal(hours, 1).with_columns(pl.col("wheel") + pl.Series(3.0 * ((hours >= 3700) & (hours < 3800))))
    [incident] = found(satwarden.fit(seasonal(np.arange(3000), 0)), stepped)
    assert row(incident.raised) // 120 == 3700
    assert 3800 < row(incident.cleared) // 120 < 4000


def test_a_person_can_accept_a_lasting_change_which_then_is_the_reference(fitted):
    rows, monitor = np.arange(4 * DAY), satwarden.Monitor(fitted)
    frame = craft(rows, amps=0.5 * (rows >= 500) + 1.5 * (rows >= 3 * DAY + 2000))
    monitor.push(frame[: 2 * DAY])
    [accepted] = monitor.hear(AcceptChange(channel="amps"))
    assert row(accepted.cleared) == 2 * DAY - 1
    monitor.push(frame[2 * DAY :])
    assert [row(each.raised) // 30 for each in monitor.incidents[1:]] == [(3 * DAY + 2000) // 30]


@pytest.mark.parametrize(
    "kept",
    [lambda rows: rows % 197 < 16, lambda rows: rows % 760 < 12, lambda rows: rows % 10 == 0],
    ids=["a pass an orbit", "always the same part of the orbit", "a tenth of the cadence"],
)
def test_a_model_of_continuous_data_works_on_sparser_data_and_clears_soon(fitted, kept):
    rows = np.flatnonzero(kept(np.arange(24 * DAY)))
    [incident] = found(fitted, craft(rows, amps=0.5 * ((rows >= 12 * DAY) & (rows < 15 * DAY))))
    assert incident.channels[0] == "amps"
    assert 12 * DAY <= row(incident.raised) < 12.6 * DAY
    assert 15 * DAY < row(incident.cleared) < 17 * DAY


def test_and_on_denser_data(fitted):
    frame = craft(np.arange(12_000) / 6, amps=0.5 * (np.arange(12_000) >= 9000))
    frame = frame.with_columns(time=START + np.arange(12_000) * np.timedelta64(5, "s"))
    assert [(each.channels[0], row(each.raised) // 20) for each in found(fitted, frame)] == [("amps", 75)]


def test_a_model_of_passes_works_on_continuous_data():
    model, rows = satwarden.fit(craft(np.flatnonzero(np.arange(12 * DAY) % 197 < 16))), np.arange(3 * DAY)
    [incident] = found(model, craft(rows, seed=2, amps=0.5 * (rows >= 2 * DAY)))
    assert (incident.channels[0], row(incident.raised) // 100) == ("amps", 2 * DAY // 100)


def test_a_first_look_tells_faults_that_come_early_and_recur_and_certifies_nothing(tmp_path):
    rows, starts = np.arange(9000), [300, 1100, 1700, 2600, 7000]
    dips = sum(np.interp(rows - start, [0, 80, 160], [0, 1.5, 0]) for start in starts)
    outcome = satwarden.triage(craft(rows, volts=-dips), out=tmp_path / "run")
    assert [each.channels[0] for each in outcome.incidents] == ["volts"] * 5
    assert all(0 < row(each.raised) - start < 160 for each, start in zip(outcome.incidents, starts, strict=True))
    assert "but for 5 stretches that looked faulty, on volts" in " ".join(outcome.notes)
    assert "in most of this history" in outcome.blind_spots[0]
    assert "certified in training" not in (tmp_path / "run/report.html").read_text()


def test_a_first_look_takes_routine_operations_for_normal_and_a_worn_bearing_not():
    flight = simulate(24, seed=5, faults=[Fault("bearing_friction", "wheel_1", start_s=16 * 3600, size=0.3)])
    schema, reading, _ = survey(flight.telemetry, Mission(), None, "test")
    found = first_look.screen(schema, reading).left_out
    assert "wheel_1_power" in {each.channel for each in found}
    assert not {each.channel for each in found} & {"mode", "radio_current", "radio_output", "payload_current"}


def unusual(days, values):
    frame = pl.DataFrame({"time": START + (days * 86_400).astype(int) * np.timedelta64(1, "s"), "x": values})
    schema, reading, _ = survey(read_telemetry(frame), Mission(), None, "test")
    return [(row(each.start) // DAY, row(each.end) // DAY) for each in first_look.screen(schema, reading).left_out]


def test_a_season_is_no_fault_and_the_same_dip_out_of_season_is():
    days = np.arange(5 * 365 * 4) / 4
    volts = 32 - 2 * (days % 365 > 330) + np.random.default_rng(0).normal(0, 0.05, len(days))
    assert unusual(days, volts) == []
    assert unusual(days, volts - 2 * ((days >= 900) & (days < 920))) == [(900, 919)]


@pytest.mark.parametrize("since", [135, 200, 330])
def test_what_came_before_a_lasting_step_is_the_normal_even_if_it_is_the_shorter_part(since):
    days = np.arange(365 * 8) / 8
    assert unusual(days, 0.8 - 0.2 * (days >= since) + np.random.default_rng(0).normal(0, 0.01, len(days))) == [
        (since, 364)
    ]


@pytest.mark.parametrize("last", range(300, 490, 38))
def test_the_last_value_of_a_channel_that_falls_silent_does_not_alarm_its_neighbours(fitted, last):
    frame = craft(np.arange(700))
    frame = frame.with_columns(pl.when(pl.int_range(pl.len()) <= last).then(pl.col("panel", "volts")))
    assert found(fitted, frame) == []


def switchboard(rows, seed, halved=False):
    """Two readings a second of a bus whose relays close at uneven times. The meters settle a sample apart."""
    random = np.random.default_rng(seed)
    columns = {"time": START + np.arange(rows) * np.timedelta64(500, "ms")}
    for relay in range(8):
        closed = (np.arange(rows + 1) + random.integers(99)) % random.integers(90, 170) > 30
        closed |= np.arange(rows + 1) > (100 if halved else rows)
        columns[f"before_{relay}"] = 24 * closed[1:] + random.normal(0, 0.05, rows)
        columns[f"after_{relay}"] = 24 * np.where(random.random(rows) < 0.5, closed[1:], closed[:-1])
        columns[f"after_{relay}"] = columns[f"after_{relay}"] + random.normal(0, 0.05, rows)
    columns["after_0"] = columns["after_0"] - 12 * halved * (np.arange(rows) >= rows - 40)
    return pl.DataFrame(columns)


def test_wide_margins_do_not_hide_a_reading_that_plainly_disagrees():
    model = satwarden.fit(switchboard(700, seed=0), Mission(detection={"false_alarms_per_day": 0.01}))
    assert found(model, switchboard(160, seed=1)) == []
    assert [each.channels for each in found(model, switchboard(160, seed=1, halved=True))] == [("after_0",)]


def test_a_channel_that_falls_silent_during_an_incident_is_not_listed(fitted):
    rows = np.arange(2500)
    frame = craft(rows, amps=2.0 * (rows >= 500)).with_columns(pl.when(pl.Series(rows < 1000)).then("box"))
    assert [each.channels for each in found(fitted, frame)] == [("amps",)]
