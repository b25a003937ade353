from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from satwarden.errors import InputError


def table(*times, column="time"):
    return f"{column};a\n" + "".join(f"{time};{number}\n" for number, time in enumerate(times))


@pytest.mark.parametrize(
    "written",
    [
        "2023-02-14T13:04:05.5Z",
        "2023-02-14 13:04:05.500",
        "2023-02-14 13:04:05,5",
        "2023-02-14T18:34:05.500000000+05:30",
        "2023-02-14 08:04:05.5 -0500",
        "2023/02/14 13:04:05.5 UTC",
        "20230214T130405.5Z",
        "2023-045T13:04:05.5",
        "2023:045:13:04:05.5",
        "2023/045-13:04:05.500",
        "14/02/2023 13:04:05.5",
        "2/14/23 1:04:05.5 PM",
        "14.02.2023 13:04:05.5",
        "14-Feb-2023 13:04:05.5",
        "February 14, 2023 13:04:05.5",
        "1676379845.5",
        "1676379845500",
        "1676379845500000",
        "1676379845500000123",
        "44971.54450810185",
    ],
)
def test_one_instant_in_every_usual_form(written, read):
    assert read(table(written)).times == ["2023-02-14T13:04:05.500000"]


def test_forms_may_change_within_a_file(read):
    found = read(table("2023-02-14", "2023-02-14T01:00:00+00:00", " 2023-02-14 03:00"), zone="+01:00")
    assert found.times == ["2023-02-13T23:00:00", "2023-02-14T01:00:00", "2023-02-14T02:00:00"]


@pytest.mark.parametrize(
    ("count", "options", "time"),
    [
        (1_167_264_018, {"epoch": "gps"}, "2017-01-01T00:00:00"),  # GPS week 1930, 18 s ahead of UTC
        (1_861_920_037, {"epoch": "tai"}, "2017-01-01T00:00:00"),  # 21,550 days, 37 s ahead
        (0, {"epoch": "j2000"}, "2000-01-01T11:58:55.816000"),
        (51_544.5, {"epoch": "mjd"}, "2000-01-01T12:00:00"),
        (2_451_545, {"epoch": "jd"}, "2000-01-01T12:00:00"),
        (90_000, {"epoch": "2020-05-01T00:00:00Z", "time_format": "ms"}, "2020-05-01T00:01:30"),
        ("04~2020~09", {"time_format": "%d~%Y~%m"}, "2020-09-04T00:00:00"),
        ("01/02/2024", {"time_format": "day-first"}, "2024-02-01T00:00:00"),
        ("01/02/2024", {"time_format": "month-first"}, "2024-01-02T00:00:00"),
    ],
)
def test_stated_clocks(count, options, time, read):
    assert read(table(count), **options).times == [time]


def test_a_header_may_state_the_epoch(read):
    assert read(table(2, column="time (days since 2000-01-01)")).times == ["2000-01-03T00:00:00"]


def test_what_was_assumed_is_said(read):
    assert "read as UTC. --zone" in read(table("2024-01-01 00:00")).notes
    assert "Unix time, in ms" in read(table(1676379845500)).notes
    assert not read(table("2024-01-01T00:00Z")).notes
    relative = read(table(0, 1500, column="elapsed_ms"))
    assert "relative clock" in relative.notes
    assert relative.times[1] == "1970-01-01T00:00:01.500000"


def test_day_or_month_first_is_never_guessed(read, tiny_pages):
    early = [f"01/02/2024 00:{minute:02}" for minute in range(40)]
    with pytest.raises(InputError, match=r"line 2.*--time-format day-first"):
        read(table(*early))
    assert read(table(*early, "01/13/2024 00:00")).times[0] == "2024-01-02T00:00:00"


def test_a_leap_second_loses_no_sample_and_keeps_their_order(read):
    stamps = ["2016-12-31T23:59:59.5Z", "2016-12-31T23:59:60Z", "2016-12-31T23:59:60.5Z", "2017-01-01T00:00:00Z"]
    written = read(table(*stamps))
    counted = read(table(*(1_167_264_016.5 + half / 2 for half in range(4))), epoch="gps")
    assert written.values == counted.values == {"a": [0, 1, 2, 3]}
    assert written.times == counted.times
    assert written.times[-1] == "2017-01-01T00:00:00"


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("night", [datetime(2023, 10, 28, 23, tzinfo=UTC), datetime(2023, 3, 25, 23, tzinfo=UTC)])
@pytest.mark.parametrize("step_min", [5, 60])
def test_local_times_across_a_change_of_clocks(night, newest_first, step_min, read, tiny_pages):
    true = [night + timedelta(minutes=minutes) for minutes in range(0, 240, step_min)]
    local = [f"{time.astimezone(ZoneInfo('Europe/Paris')):%Y-%m-%d %H:%M}" for time in true]
    found = read(table(*local[:: -1 if newest_first else 1]), zone="Europe/Paris")
    assert found.frame["time"].to_list() == true
    assert found.values["a"] == sorted(found.values["a"], reverse=newest_first)


def test_a_rare_damaged_time_costs_only_its_row(read):
    found = read(table(*range(1676379845, 1676380045), "16763#0045"))
    assert len(found.times) == 200
    assert "line 202: rows with no readable time were left out (1)" in found.notes


@pytest.mark.parametrize("option", [{"zone": "Mars/Gale"}, {"epoch": "launch"}, {"time_format": "iso"}])
def test_an_unknown_option_value_is_refused(option, read):
    with pytest.raises(InputError, match="unknown"):
        read(table("2024-01-01" if "zone" in option else 5), **option)
