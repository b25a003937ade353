from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from satwarden.runs import records
from satwarden.telemetry import moment

LEAPS = "/api/satellites/sat/leaps"


def moved(frames, by):
    return frames.with_columns(pl.col("time") + by)


@pytest.fixture(scope="module")
def frames(bench):
    return bench.frames(1000, [("a", 450, 480), ("d", 800, 830)])


def test_a_wrong_dump_is_set_aside_across_a_restart_and_a_person_decides(serving, bench, frames, as_triaged):
    with serving(bench.model) as served:
        served.post("sat", frames[:400])
        assert served.post("sat", moved(frames[400:600], timedelta(days=30)))["changed"] == ["sat-0001"]
        assert "in doubt" in served.get("/api/satellites/sat")["leaps"][0]
    with serving(bench.model) as served:
        answer = served.post("sat", frames[600:700])
        assert (answer["intake"]["set_aside_frames"], answer["intake"]["late_frames"]) == (200, 0)
        served.post("sat", frames[700:])
        assert as_triaged(served.incidents(), pl.concat([frames[:400], frames[600:]])) == 1
        assert [(leap["number"], leap["state"]) for leap in served.get(LEAPS)] == [(1, "aside")]
        served.act(f"{LEAPS}/1/drop", 403, served.client("guest", "viewer"))
        assert "No clock leap 2" in served.act(f"{LEAPS}/2/drop", 422)["detail"]
        served.act(f"{LEAPS}/1/drop", reason="bad time correlation")
        assert served.get(LEAPS) == served.get("/api/satellites/sat")["leaps"] == []
        (decided,) = served.get("/api/audit/records?satellite=sat&kind=leap_decided")
        assert decided["record"]["by"] == "admin"


def test_a_frame_decades_ahead_costs_no_other_row_of_the_request(served, frames):
    def table(**rows):
        return pl.concat(
            own.select(pl.lit(name).alias("satellite"), pl.all()) for name, own in rows.items()
        ).write_csv()

    stray = moved(frames[40], timedelta(days=11_000))
    for body in (
        table(sat=pl.concat([frames[:40], stray]), other=frames[:41]),
        table(sat=frames[41:80], other=frames[41:80]),
    ):
        assert served.admin.post("/api/frames", content=body).json()["intake"]["late_frames"] == 0
    fleet = {each["name"]: (each["frames"], len(each["leaps"])) for each in served.get("/api/satellites")}
    assert fleet == {"other": (80, 0), "sat": (79, 1)}


def test_a_live_feed_goes_on_through_a_reboot_to_1970(served, bench, frames, as_triaged):
    boot = moved(frames[300:700], datetime(1970, 1, 1, tzinfo=UTC) - bench.time(300))
    for dump in (frames[:300], *boot.iter_slices(100), *frames[700:].iter_slices(100)):
        served.post("sat", dump)
    assert as_triaged(served.incidents(), frames) == 2


def test_a_feed_chooses_its_span_and_gives_a_channel_s_old_name(served, bench, frames):
    query = {"from": bench.time(100).isoformat(), "until": bench.time(599).isoformat(), "rename": "a2=a"}
    body = frames.rename({"a": "a2"}).write_csv()
    answer = served.admin.post("/api/satellites/sat/frames", params=query, content=body).json()
    assert (answer["intake"]["frames"], answer["changed"]) == (500, ["sat-0001"])


def test_commands_are_unknown_beside_a_boot_that_was_moved_in_a_small_file(served, bench):
    frames = bench.frames(40)
    boot = frames[20:].with_columns(pl.col("time") - (bench.time(20) - moment(0)))
    served.service.take("sat", pl.concat([frames[:20], boot]), bench.commands(5, 30))
    with served.service.satellite("sat").reading() as store:
        assert [entry.record.commands_known for entry in store.entries(records.Step)] == [True, False]
