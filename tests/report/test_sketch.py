import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from satwarden.report.sketch import Sketch, Tally

WEEK_US = 7 * 86_400 * 10**6


def sketched(time_us, measured, expected, cuts=(), buckets=50):
    sketch = Sketch(buckets)
    for rows in np.split(np.arange(len(time_us)), cuts):
        sketch.add(time_us[rows], measured[rows], expected[rows], np.ones_like(measured[rows]))
    return sketch


@given(st.integers(0, 1000), st.lists(st.integers(0, 3000), max_size=6).map(sorted))
def test_any_chunking_gives_the_same_summaries(seed, cuts):
    random = np.random.default_rng(seed)
    time_us = np.cumsum(random.choice([10**6, 10**7, WEEK_US], 3000, p=[0.9, 0.09, 0.01])) - 5 * WEEK_US
    measured = np.where(random.random((3000, 3)) < [0, 0.5, 0.999], np.nan, random.integers(0, 9, (3000, 3)))
    whole, pieces = (sketched(time_us, measured, np.zeros((3000, 3)), at) for at in ((), cuts))
    assert len(whole.time_us) <= 100
    for channel in range(3):
        np.testing.assert_array_equal(whole.series(channel), pieces.series(channel))

    kinds, tallies = random.integers(0, 4, 3000), (Tally(50), Tally(50))
    for tally, at in zip(tallies, ((), cuts), strict=True):
        for rows in np.split(np.arange(3000), at):
            tally.add(time_us[rows], kinds[rows])
    np.testing.assert_array_equal(tallies[0].counts, tallies[1].counts)
    np.testing.assert_array_equal(tallies[1].counts.sum(axis=0), np.bincount(kinds))


def test_a_small_departure_inside_a_wide_swing_survives_thinning():
    time_us = np.arange(200_000) * 10**6
    expected = 1000 * np.sin(np.arange(200_000) / 50)[:, None]
    measured = expected.copy()
    measured[123_456] += 5
    series = sketched(time_us, measured, expected).series()
    assert series.time_us[np.argmax(series.measured - series.expected)] == time_us[123_456]
    assert np.isin(series.measured, measured).all()


def test_a_short_stream_is_kept_whole_and_broken_at_its_gaps():
    time_us = np.r_[np.arange(20) * 10**6, 3 * WEEK_US + np.arange(20) * 10**6]
    measured = np.arange(40.0)[:, None]
    series = sketched(time_us, measured, measured).series()
    np.testing.assert_array_equal(series.measured, [*range(20), np.nan, *range(20, 40)])
