"""What an operator relies on, shown on the simulated spacecraft with faults written into its telemetry."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import satwarden
from satwarden import simulator
from satwarden.engine.incidents.feedback import hear
from satwarden.engine.state import Batch, start
from satwarden.engine.step import step
from satwarden.feedback import AcceptChange, MarkNormal
from satwarden.mission import Detection
from satwarden.models.detection.statistics import WHOLE, as_tests, of_sources
from satwarden.telemetry import Telemetry

ROW = pl.int_range(pl.len())
CHATTER = 0.24  # in training ranges: a spike just over the threshold


@pytest.fixture(scope="module")
def calm():
    return simulator.simulate(hours=12, seed=7)


class Watch:
    def __init__(self, model, flight):
        self.model, self.flight, self.state = model, flight, start(model, "sat")
        self.revisions, self.notices = {}, []

    def see(self, frame):
        self.state, output = step(self.model, self.state, Batch(Telemetry(frame), self.flight.commands))
        self.trace = output.trace
        return self._note(output)

    def hear(self, feedback):
        self.state, output = hear(self.model, self.state, feedback)
        return self._note(output)

    def _note(self, output):
        self.revisions |= {each.id: each for each in output.changes}
        self.notices += output.notices
        return self

    @property
    def incidents(self):
        return list(self.revisions.values())

    def row(self, time):
        return self.flight.telemetry.frame["time"].search_sorted(time)

    def noticed(self, kind):
        return [notice for notice in self.notices if notice.kind == kind]


def shifted(model, frame, channel, ranges, first, last=10**9):
    place = model.channels.index(channel)
    size = ranges * float(model.high[place] - model.low[place])
    return frame.with_columns(pl.col(channel) + size * ROW.is_between(first, last))


@pytest.mark.parametrize("first", [0, 20, 150])
def test_there_is_no_deaf_period_at_the_start(model, calm, first):
    watch = Watch(model, calm).see(shifted(model, calm.telemetry.frame[:600], "bus_voltage", 0.8, first))
    [incident] = watch.incidents
    assert first <= watch.row(incident.raised) <= first + 64
    assert incident.channels[0] == "bus_voltage"


def test_a_long_fault_stays_one_open_incident(model, calm):
    [incident] = Watch(model, calm).see(shifted(model, calm.telemetry.frame, "radio_temp", 0.4, 800)).incidents
    assert incident.cleared is None


def test_a_brief_fault_clears_and_does_not_hide_its_repeat(model, calm):
    frame = shifted(model, calm.telemetry.frame[:3000], "radio_temp", 6, 800, 810)
    watch = Watch(model, calm).see(shifted(model, frame, "radio_temp", 0.6, 2000, 2100))
    first, second = watch.incidents
    assert watch.row(first.cleared) < 1400
    assert 2000 <= watch.row(second.raised) < 2020


def test_a_fault_that_keeps_coming_straight_back_is_not_raised_each_time_and_still_clears(model, calm):
    frame, starts = calm.telemetry.frame[:3600], range(600, 2600, 150)
    for first in starts:
        frame = shifted(model, frame, "bus_voltage", 0.8, first, first + 20)
    watch = Watch(model, calm).see(frame)
    assert 2 <= len(watch.incidents) <= 3
    assert starts[-1] + 20 < watch.row(watch.incidents[-1].cleared) < starts[-1] + 700


@pytest.mark.parametrize("other", ["radio_temp", "bus_voltage", "wheel_2_temp"])
def test_a_second_fault_during_the_first_is_raised(model, calm, other):
    frame = shifted(model, calm.telemetry.frame[:2400], "payload_temp", 0.6, 800)
    watch = Watch(model, calm).see(shifted(model, frame, other, 0.8, 1700))
    first, second = watch.incidents
    assert (first.channels[0], second.channels[0]) == ("payload_temp", other)
    assert first.cleared is None
    assert 1700 <= watch.row(second.raised) < 1732


def test_a_sensor_that_turns_noisy_within_its_range_is_raised(model):
    flight = simulator.simulate(hours=3, seed=3, faults=[simulator.Fault("noise", "radio_temp", 7200, size=0.7)])
    watch = Watch(model, flight).see(flight.telemetry.frame)
    [incident] = watch.incidents
    assert incident.channels[0] == "radio_temp"
    assert 720 <= watch.row(incident.raised) < 784


def test_slow_drift_does_not_become_normal(model, calm):
    frame = shifted(model, calm.telemetry.frame, "radio_temp", (ROW - 600) / 3000, 600)
    watch = Watch(model, calm).see(frame)
    [incident] = watch.incidents
    assert incident.channels[0] == "radio_temp"
    assert watch.row(incident.raised) < 2400
    assert incident.cleared is None


def test_a_steady_shift_stands_until_accepted_and_new_faults_are_monitored_from_it(model, calm):
    model = model.with_mission(model.mission.model_copy(update={"detection": Detection(standing_after_s=3 * 3600)}))
    frame = shifted(model, calm.telemetry.frame, "computer_temp", 0.8, 700)
    watch = Watch(model, calm).see(frame[:3600])
    [incident] = watch.incidents
    assert incident.cleared is None
    assert "computer_temp" in watch.noticed("standing_change")[0].channels
    assert "computer_temp" in watch.state.standing_changes(model)

    watch.hear(AcceptChange(channel="computer_temp"))
    assert watch.incidents[0].cleared is not None
    assert "computer_temp" not in watch.state.standing_changes(model)
    watch.see(shifted(model, frame, "computer_temp", 1.5, 4000)[3600:])
    assert [watch.row(each.raised) for each in watch.incidents[1:]] == [4000]


def test_the_score_of_a_standing_incident_keeps_up_with_its_channel(model, calm):
    model = model.with_mission(model.mission.model_copy(update={"detection": Detection(standing_after_s=3 * 3600)}))
    frame = calm.telemetry.frame
    for first in range(700, 860, 10):  # gradually, so that no jump sets the score
        frame = shifted(model, frame, "computer_temp", 0.05, first)
    watch = Watch(model, calm).see(frame[:3600])
    assert watch.noticed("standing_change")
    stood = watch.state.tracking.incidents[0].peak.max()
    watch.see(shifted(model, frame, "computer_temp", 0.3, 3600)[3600:])
    [incident] = watch.state.tracking.incidents
    highest = np.nanmax(watch.trace.scores[:, model.channels.index("computer_temp")])
    assert incident.peak.max() == pytest.approx(highest) and highest > 1.05 * stood


def test_an_event_marked_normal_is_held_back_unless_it_is_worse(model, calm):
    frame = calm.telemetry.frame
    for first, ranges in ((800, 1.5), (2000, 1.5), (3200, 6)):
        frame = shifted(model, frame, "computer_temp", ranges, first, first + 20)
    watch = Watch(model, calm).see(frame[:1600])
    watch.hear(MarkNormal(incident=watch.incidents[0].id)).see(frame[1600:])
    assert [watch.row(each.raised) for each in watch.incidents] == [800, 3200]
    assert [watch.row(notice.time) for notice in watch.noticed("suppressed")] == [2000]


def test_chatter_becomes_a_trend_and_a_larger_fault_is_still_raised(model, calm):
    frame = calm.telemetry.frame
    for first in range(800, 3600, 500):
        frame = shifted(model, frame, "computer_temp", CHATTER, first, first)
    watch = Watch(model, calm).see(shifted(model, frame, "computer_temp", 4 * CHATTER, 3900, 3900))
    assert [watch.row(each.raised) for each in watch.incidents] == [800, 1300, 3900]
    assert [notice.channels for notice in watch.noticed("trend")] == [("computer_temp",)]


def test_a_fault_during_a_manoeuvre_is_found(model, calm):
    frame = calm.telemetry.frame
    slewing = np.flatnonzero(frame["mode"].str.to_lowercase().str.contains("slew"))
    first = int(slewing[slewing > 800][0]) + 2
    watch = Watch(model, calm).see(shifted(model, frame[: first + 200], "wheel_2_power", 1, first, first + 10))
    [incident] = watch.incidents
    assert first <= watch.row(incident.raised) <= first + 10


def blanked(frame, share):
    rng = np.random.default_rng(0)
    return frame.with_columns(
        pl.when(pl.Series(rng.random(len(frame)) > share)).then(name) for name in frame.columns[1:]
    )


def test_blanks_change_neither_a_fault_nor_its_cause(model, faulty):
    [whole] = Watch(model, faulty).see(faulty.telemetry.frame).incidents
    [gappy] = Watch(model, faulty).see(blanked(faulty.telemetry.frame, 0.1)).incidents
    assert abs((gappy.raised - whole.raised).total_seconds()) <= 120
    assert gappy.diagnosis.causes[0].component == whole.diagnosis.causes[0].component == "wheel_1"


def test_blanks_gaps_and_an_unknown_command_log_raise_nothing(model, calm):
    frame = blanked(calm.telemetry.frame, 0.1).filter(ROW % 700 < 450)
    watch = Watch(model, replace(calm, commands=None)).see(frame)
    assert watch.incidents == []
    assert watch.noticed("stale") == []


def test_a_silent_channel_is_stale_and_not_monitored(model, calm):
    frame = calm.telemetry.frame[:2000].with_columns(pl.when(~ROW.is_between(800, 1500)).then("bus_current"))
    watch = Watch(model, calm).see(frame[:1400])
    assert watch.state.stale(model) == ["bus_current"]
    assert np.isnan(watch.trace.scores[800:, model.channels.index("bus_current")]).all()
    watch.see(frame[1400:])
    assert [(notice.kind, notice.channels) for notice in watch.notices] == [
        ("stale", ("bus_current",)),
        ("resumed", ("bus_current",)),
    ]
    assert watch.incidents == []


def test_a_dead_channel_stays_stale_across_short_passes(model, calm):
    frame = calm.telemetry.frame[:3000].with_columns(pl.when(ROW < 300).then("bus_current")).filter(ROW % 100 < 15)
    watch = Watch(model, calm).see(frame)
    assert [(notice.kind, notice.channels) for notice in watch.notices] == [("stale", ("bus_current",))]


def with_thresholds(model, **changes):
    return replace(model, detector=replace(model.detector, thresholds=replace(model.detector.thresholds, **changes)))


def test_kernel_novelty_raises_an_incident_alone(model, calm):
    reach = model.detector.thresholds.reach
    in_use = as_tests(np.zeros((len(model.channels), 1), bool), np.array(WHOLE) == "novelty")
    alone = with_thresholds(model, reach=reach._replace(in_use=in_use), factor=1.0)
    alone = alone.with_mission(alone.mission.model_copy(update={"channels": {}}))  # nor any hard limit
    frame = calm.telemetry.frame[:2000]
    assert Watch(alone, calm).see(frame).incidents == []
    for channel in model.channels:
        frame = shifted(model, frame, channel, -3, 1200)
    watch = Watch(alone, calm).see(frame)
    [incident] = watch.incidents
    assert watch.row(incident.raised) >= 1200
    assert incident.novelty > 0.5
    assert incident.regime_confidence < 0.7 < watch.trace.regime_confidence[100:1200].min()


def test_weak_signs_on_related_channels_add_up(model):
    thresholds = model.detector.thresholds
    wheel, channels = model.channels.index("wheel_1_power"), np.arange(len(model.channels))
    strangers = np.flatnonzero(~model.detector.related(channels == wheel))

    def score(*weak):
        ratios = as_tests(np.outer(np.isin(channels, weak), 0.9 * of_sources("peers")), 0)[None]
        return thresholds.pooling(ratios, np.zeros((1, len(channels)))).overall.max()

    assert score(wheel) == score(wheel, strangers[0]) < score(wheel, thresholds.groups[wheel, 0])


def test_changing_the_future_never_changes_the_past(model, calm):
    frame, cut = calm.telemetry.frame[:400], 300
    other = frame.with_columns(pl.col(pl.Float64) * (1 + (cut <= ROW)))
    plain, changed = (Watch(model, calm).see(version).trace for version in (frame, other))
    for name, values in vars(plain[:cut]).items():
        np.testing.assert_array_equal(getattr(changed[:cut], name), values, name)
    assert not np.allclose(changed.expected[cut:], plain.expected[cut:])


def test_a_channel_never_informs_its_own_expected_value(model, calm):
    frame, place = calm.telemetry.frame[:400], model.channels.index("battery_temp")
    other = shifted(model, frame, "battery_temp", 1, 100)
    plain, changed = (Watch(model, calm).see(version).trace for version in (frame, other))
    np.testing.assert_array_equal(changed.expected[:, place], plain.expected[:, place])


def test_faults_left_in_the_training_data_do_not_blind_the_model(model, healthy, calm):
    frame = healthy.telemetry.frame
    for first in (900, 2900):
        frame = shifted(model, frame, "radio_temp", 3, first, first + len(frame) // 100)
    tainted = satwarden.fit(frame, mission=simulator.mission(), commands=healthy.commands)
    assert [stretch.channel for stretch in tainted.left_out[:2]] == ["radio_temp"] * 2
    watch = Watch(tainted, calm).see(shifted(model, calm.telemetry.frame[:1500], "radio_temp", 1, 900))
    assert [each.channels[0] for each in watch.incidents if watch.row(each.raised) == 900] == ["radio_temp"]
