import io
import json
from pathlib import Path
from string import Template

import polars as pl

import satwarden
from satwarden.analysis.trends import Rate, Trend, siblings
from satwarden.runs.player import Player
from satwarden.simulator.ageing import START, on_day

DASHBOARD = Path(__file__).parents[2] / "deploy/grafana/dashboard.json"


def test_the_api_gives_the_scores_of_the_run(served, bench):
    served.post("sat", bench.frames(900, [("a", 500, 600)]))
    text = served.admin.get("/api/satellites/sat/scores", params={"channel": ["a", "b"], "format": "csv"}).text
    wanted = satwarden.scores(served.service.satellite("sat").folder, ["a", "b"])
    assert len(wanted) == 1800 and pl.read_csv(io.StringIO(text), schema=wanted.schema).equals(wanted)
    few = served.get(f"/api/satellites/sat/scores?channel=a&points=20&from={START:%Y-%m-%d}")
    assert len(few) == 20 and max(row["score"] or 0 for row in few) == wanted["score"].max()
    for query in ("channel=nothing", "from=soon", "from=2030-01-02&until=2030-01-01"):
        assert served.admin.get(f"/api/satellites/sat/scores?{query}").status_code == 422


def test_a_refresh_recomputes_only_new_frames_and_what_late_ones_changed(served, bench, monkeypatch):
    frames, played, play = bench.frames(1500, [("a", 500, 600)]), [], Player.play
    monkeypatch.setattr(Player, "play", lambda self, step: played.append(step.frames) or play(self, step))

    def refreshed():
        played.clear()
        text = served.admin.get("/api/satellites/sat/scores", params={"format": "csv"}).text
        cost, wanted = sum(played), satwarden.scores(served.service.satellite("sat").folder)
        assert pl.read_csv(io.StringIO(text), schema=wanted.schema).equals(wanted)
        return cost

    served.post("sat", frames[:900])
    assert (refreshed(), refreshed()) == (900, 0)
    served.post("sat", frames[1200:])
    assert refreshed() == 300
    served.post("sat", frames[900:1200])
    assert refreshed() >= 600
    monkeypatch.setattr("satwarden.service.recent_steps.MOST_BYTES", 0)
    served.post("sat", bench.frames(1600)[1500:])
    assert (refreshed(), refreshed()) == (100, 1600)


def test_a_kept_step_of_one_frame_weighs_more_than_its_numbers(served, bench, monkeypatch):
    served.post("sat", bench.frames(1))
    played, play = [], Player.play
    monkeypatch.setattr(Player, "play", lambda self, step: played.append(step.frames) or play(self, step))
    monkeypatch.setattr("satwarden.service.recent_steps.MOST_BYTES", 1000)
    for _ in range(2):
        served.admin.get("/api/satellites/sat/scores")
    assert played == [1, 1]


def test_each_query_of_the_dashboard_gets_its_columns(served, bench):
    served.post("sat", bench.frames(900, [("a", 500, 600), ("d", 850, 900)]))
    viewer, board = served.client("grafana", "viewer"), json.loads(DASHBOARD.read_text())
    queries = [variable["query"]["infinityQuery"] for variable in board["templating"]["list"]]
    queries += [each["target"] for each in board["annotations"]["list"]]
    queries += [target for panel in board["panels"] for target in panel["targets"]]
    values = {
        "${channel:raw}": "a",
        "${__from:date:iso}": "2030-01-01T00:00:00.000Z",
        "${__to:date:iso}": "2030-01-02T00:00:00.000Z",
    }
    assert len(queries) == 5
    for query in queries:
        params = {each["key"]: values.get(each["value"], each["value"]) for each in query["url_options"]["params"]}
        rows = viewer.get(Template(query["url"]).substitute(satellite="sat"), params=params).raise_for_status().json()
        for column in query["columns"]:
            assert isinstance(rows[-1][column["selector"]], float if column["type"] == "number" else str)


def test_the_satellite_that_ages_faster_stands_out(served, bench, browser):
    times = pl.datetime_range(START, on_day(50), "2h", eager=True)
    for number, per_day in enumerate([0.001, 0.001, 0.02, 0.001]):
        frames = bench.frames(len(times), seed=number).with_columns(time=times)
        served.post(f"sat-{number}", frames.with_columns(pl.col("a") + per_day * pl.int_range(pl.len()) / 12))
    [rate] = [each["per_day"] for each in served.get("/api/satellites/sat-2/trends") if each["channel"] == "a"]
    assert rate["low"] < 0.02 < rate["high"]

    page, errors = (
        browser.new_page(
            base_url=served.url, extra_http_headers={"Authorization": served.admin.headers["Authorization"]}
        ),
        [],
    )
    page.on("pageerror", lambda event: errors.append(event))
    page.goto("/trends")
    page.wait_for_selector("#waiting", state="detached", timeout=120_000)
    assert page.locator("#outliers tbody th").all_inner_texts() == ["sat-2"]
    page.wait_for_selector("#rates-1 .plot[data-theme]")
    page.click("#outliers a")
    page.wait_for_selector("#trend-1 .plot[data-theme]")
    assert "Trends of sat-2" in page.inner_text("h1") and not errors
    page.close()


def test_a_doubtful_rate_does_not_stand_out():
    def fleet(doubt):
        rates = {"a": 1.0, "b": 1.1, "c": 0.9, "d": 1.0, "e": 3.0}
        wide = {name: doubt if name == "e" else 0.1 for name in rates}
        return {
            name: [Trend(channel="t", per_day=Rate(low=rate - wide[name], expected=rate, high=rate + wide[name]))]
            for name, rate in rates.items()
        }

    assert [each.satellite for each in siblings.outliers(fleet(0.1))] == ["e"] and not siblings.outliers(fleet(2.5))
