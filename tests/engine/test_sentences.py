import warnings
from dataclasses import replace

import numpy as np
import pytest

from satwarden.channels import Profile
from satwarden.channels.profile import Counting
from satwarden.engine.incidents.account import _usual
from satwarden.engine.incidents.sentences import Subject
from satwarden.engine.incidents.spells import Samples

MINUTE_US = 60_000_000
MINUTES = np.arange(-20, 40)  # from the onset, at 08:00
TIME_US = (8 * 60 + MINUTES) * MINUTE_US
WIGGLE = 0.01 * np.sin(2.4 * MINUTES)
AFTER = MINUTES >= 0
DAY = "1970-01-01"
POWER = Subject(
    profile=Profile(name="x", kind="measurement", samples=99),
    unit="W",
    healthy=(2, 4),
    mean=3,
    step=0.02,
    is_stuck=True,
    limits=(np.nan, 9),
    onset_us=TIME_US[20],
    raised_us=TIME_US[25],
)


def told(measured, expected=2.7, subject=POWER, earlier=None, later_min=0):
    raw = np.array(measured, float)
    measured = np.diff(raw, prepend=raw[0]) / 60 if subject.profile.kind == "counter" else raw
    samples = Samples(TIME_US + later_min * MINUTE_US, measured, expected + 0 * WIGGLE, np.full(60, 0.05), raw)
    return subject.sign(samples, earlier)


@pytest.mark.parametrize(
    ("measured", "expected", "sentence"),
    [
        (2.7 + 2.8 * AFTER + WIGGLE, 2.7, f"rose from 2.7 W to 5.5 W since {DAY} 08:00"),
        (
            2.7 + 7.3 * AFTER + WIGGLE,
            2.7,
            f"rose from 2.69 W to 10 W since {DAY} 08:00; it broke its upper limit of 9 W at 08:00, with 10 W",
        ),
        (2.7 + WIGGLE, 2.7 + AFTER, f"ran low since {DAY} 08:00: 2.7 W at 08:"),
        (2.7 + 3 * (MINUTES == 10) + WIGGLE, 2.7, f"spiked to 5.7 W at {DAY} 08:10, against an expected 2.7 W"),
        ((2.7 + WIGGLE) * ~AFTER, 2.7, f"stuck at 0 W from {DAY} 08:00, against an expected 2.7 W"),
        (2.7 + WIGGLE * (1 + 30 * AFTER), 2.7, f"turned noisy from {DAY} 08:00: it jumps by 0.4"),
        (
            2.7 + 0.1 * AFTER + WIGGLE,
            2.7,
            f"ran about 0.1 W above its expected value from {DAY} 08:00 to at least 08:39",
        ),
        (2.7 + 3 * AFTER + WIGGLE, 2.7 + 3 * AFTER, f"ran high since {DAY} 08:00: 5.7 W at 08:"),
    ],
)
def test_a_measurement_is_told_with_direction_size_unit_and_time(measured, expected, sentence):
    assert told(measured, expected).sentence().startswith(sentence)


@pytest.mark.parametrize("end", [39, 25])
def test_a_ramp_is_told_by_the_level_that_it_has_reached(end):
    ramp = 2.7 + 0.1 * MINUTES.clip(0) * (end >= MINUTES) + WIGGLE
    assert told(ramp).text.startswith(f"rose from 2.7 W to {2.6 + 0.1 * end:.1f} W since")


def test_a_bias_is_told_as_a_step_even_if_it_is_a_little_larger_in_another_mode():
    mode = MINUTES >= 20
    assert told(2.7 + 2.8 * AFTER + 2.1 * mode + WIGGLE, 2.7 + 2 * mode).text.startswith("rose from 2.7 W to 5.5 W")


def test_a_channel_that_goes_wrong_later_than_the_incident_has_its_own_start():
    assert told(2.7 + 2.8 * (MINUTES >= 20) + WIGGLE).sentence() == f"rose from 2.7 W to 5.5 W since {DAY} 08:20"


def test_a_channel_that_was_off_before_the_onset_is_not_said_to_have_begun_then():
    assert told(3.7 + WIGGLE).sentence().startswith(f"was already high, and read 3.7 W at {DAY} 08:")


def test_a_dip_is_told_even_if_it_leads_towards_the_expected_value():
    sentence = f"dipped to 2.7 W at {DAY} 08:10, from an already high 3.7 W"
    assert told(3.7 - (MINUTES == 10) + WIGGLE).sentence() == sentence


def test_a_recovery_is_no_dip_and_old_noise_is_not_new():
    assert told(1.7 + (MINUTES > 2) + WIGGLE).sentence().startswith("was already low")
    assert told(2.7 + 30 * WIGGLE - 2 * (MINUTES == 10)).sentence().startswith("dipped to")


def test_a_change_of_state_just_before_the_estimated_onset_is_told():
    mode = replace(POWER, profile=Profile(name="x", kind="state", samples=99, states=("RUN", "SAFE")))
    assert told(MINUTES >= -2, subject=mode).sentence() == f"changed from RUN to SAFE at {DAY} 07:58"


def test_a_start_is_kept_once_it_is_out_of_view_and_a_later_day_has_its_date():
    first = told(2.7 + AFTER + WIGGLE)
    later = told(6 + WIGGLE, 4, earlier=first, later_min=2 * 1440).sentence()
    assert later.startswith(f"ran high since {DAY} 08:00: 6 W at 1970-01-03 0")


def test_a_return_is_told_only_if_it_lasted_and_the_incident_is_over():
    first = told(2.7 + 2.8 * AFTER + WIGGLE)
    back = told(5.5 - 2.8 * AFTER + WIGGLE, earlier=first, later_min=60)
    assert back.sentence() == first.sentence()
    assert back.sentence(is_over=True) == f"{first.sentence()}; it was back at its expected value by 09:00"
    assert told(2.7 + WIGGLE, earlier=back, later_min=120).ending == back.ending
    assert not told(2.7 + (MINUTES > 37) + WIGGLE, earlier=back, later_min=120).ending


def test_a_dip_is_told_by_its_lowest_sample():
    dip = 2.7 - 2 * (MINUTES == 10) - 1.8 * (MINUTES == 11) + WIGGLE
    assert told(dip, 2.7 + (MINUTES == 11)).sentence().startswith(f"dipped to 0.69 W at {DAY} 08:10")


def test_a_small_shift_does_not_hide_a_dip_far_out_of_range():
    assert told(2.7 - 0.3 * AFTER - 2 * (MINUTES == 10) + WIGGLE).sentence().startswith("dipped to 0.39 W")
    assert told(2.9 - 0.2 * AFTER - 0.7 * (MINUTES == 10) + WIGGLE, 2.9).sentence().startswith("fell from")


def test_one_stray_sample_does_not_replace_a_lasting_departure_nearly_as_large():
    first = told(2.7 + 0.4 * AFTER + WIGGLE)
    assert told(2.7 - 0.5 * (MINUTES == 10) + WIGGLE, earlier=first, later_min=60).text == first.text


@pytest.mark.parametrize("measured", [1.7e308 * AFTER, 1.7e308 * (-1.0) ** MINUTES, -1.7e308 * (MINUTES == 10)])
def test_the_largest_numbers_are_told_without_overflow(measured):
    with warnings.catch_warnings(action="error"):
        assert "1e+300 or beyond" in told(measured + WIGGLE).sentence()


def test_a_state_is_told_by_name_even_if_training_never_had_it():
    cause = replace(
        POWER, profile=Profile(name="x", kind="state", samples=99, states=("WDT", "CMD")), unseen=[(TIME_US[20], "POR")]
    )
    sentence = f"changed from WDT to POR at {DAY} 08:00, a state that training never had"
    assert told(np.where(AFTER, -3, 0), subject=cause).sentence() == sentence


def test_a_counter_is_told_in_counts():
    resets = replace(POWER, profile=Profile(name="x", kind="counter", samples=99), unit=None, mean=1 / 604_800)
    resets = replace(resets, limits=(np.nan, np.nan), healthy=(0, 1e-5))
    burst, usual = 400 + np.clip(MINUTES + 1, 0, 18), f"from {DAY} 07:59, against a usual 1 a week"
    assert told(burst, subject=resets).sentence() == f"rose by 18 in 18 min {usual}"
    assert told(400 * ~AFTER, subject=resets).sentence() == f"fell back from 400 to 0 at {DAY} 08:00"
    to_and_fro = 46 + 9 * (AFTER & (MINUTES % 20 < 10))
    assert told(to_and_fro, subject=resets).sentence() == f"rose by 9 in 1 min {usual}; it also fell back 2 times"
    thirds = 400 + np.clip(MINUTES + 1, 0, 10) / 3  # such as hours of operation
    assert told(thirds, subject=resets).sentence() == f"rose by 3.33 in 10 min {usual}"


def test_the_worst_that_a_channel_has_done_is_kept():
    worst = told(2.7 + 2.8 * AFTER + WIGGLE)
    assert told(2.7 + 0.5 * AFTER + WIGGLE, earlier=worst).sentence() == worst.sentence()


def test_a_step_after_a_long_slight_departure_has_its_own_time():
    sag = 2.7 - 0.2 * AFTER - 2.5 * (MINUTES > 37) + WIGGLE * (MINUTES <= 37)
    assert told(sag).sentence().endswith(f" to 0 W since {DAY} 08:38")


def test_noise_that_begins_late_has_its_own_start():
    assert told(2.7 + 0.3 * (MINUTES >= 15) * (-1.0) ** MINUTES).text.startswith(f"turned noisy from {DAY} 08:15")


def test_a_return_is_not_dated_before_a_relapse():
    back = told(5.5 - 2.8 * AFTER + WIGGLE, earlier=told(2.7 + 2.8 * AFTER + WIGGLE), later_min=60)
    relapse = 2.7 + 2.7 * (abs(MINUTES) < 3) + WIGGLE
    assert told(relapse, earlier=back, later_min=120).ending.endswith("10:03")


def test_a_level_that_stays_is_not_back_when_its_expected_value_comes_to_it():
    shifted = told(2.9 - 0.2 * AFTER - 0.7 * (MINUTES == 10) + WIGGLE, 2.9)
    assert not told(2.7 + WIGGLE, earlier=shifted, later_min=60).ending


def test_a_swing_to_both_sides_is_neither_an_offset_nor_a_level():
    assert told(2.7 + np.where(MINUTES % 10 < 7, 0.1, -0.1) + WIGGLE).change == "odd"
    swing = np.where(MINUTES % 10 < 8, 2.2, 3.8) + WIGGLE
    assert told(swing, swing).change == "odd"


def test_a_dip_that_its_expected_value_shares_is_no_healthy_reading():
    dip = 3.2 - 1.1 * (MINUTES == 10) + WIGGLE
    assert told(dip, dip).sentence() == f"dipped to 2.1 W at {DAY} 08:10, from about 3.2 W"


def test_a_channel_that_lies_still_is_not_said_to_move():
    still = replace(POWER, is_stuck=False, healthy=(2.5, 3))
    sentence = f"stayed near 2.7 W from {DAY} 08:00 to at least 08:39, against an expected 2.6 to 2.8 W"
    assert told(2.7 + 0 * WIGGLE, 2.7 + 10 * WIGGLE, still).sentence() == sentence


def test_a_buffer_is_told_by_its_stall_and_not_by_being_emptied_as_usual():
    counting = Counting(style="busy", rate=1, top_rate=2, step=60, smoothing_s=15, reset_spacing_s=1800)
    profile = Profile(name="x", kind="counter", samples=99, counting=counting)
    buffer = replace(POWER, profile=profile, unit=None, mean=_usual(profile, -0.1), limits=(np.nan, np.nan))
    counts = np.where(MINUTES < 30, 1200 + 60 * MINUTES.clip(max=10), 60 * (MINUTES - 30))
    sentence = f"did not rise in 19 min from {DAY} 08:10, against a usual 1 a second; it also fell back once"
    assert told(counts, subject=buffer).sentence() == sentence


def test_a_spike_is_told_on_a_channel_that_was_out_of_range_though_within_its_band():
    sentence = f"spiked to 2.49 W at {DAY} 08:10, from an already low 1.5 W"
    assert told(1.5 + (MINUTES == 10) + WIGGLE, 1.6, replace(POWER, is_stuck=False)).sentence() == sentence


def test_roughness_does_not_hide_a_far_larger_swing():
    assert told(2.7 + 6 * WIGGLE * AFTER + 3 * (MINUTES >= 25)).text.startswith("rose from")
