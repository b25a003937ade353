import json
from datetime import datetime, timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

from satwarden import SatwardenError, simulator
from satwarden.cli import app
from satwarden.ingest import read_labels, read_telemetry
from satwarden.mission import read_mission


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo") / "run"
    result = CliRunner().invoke(app, ["demo", "--out", str(out)], catch_exceptions=False)
    assert result.exit_code == 0
    assert "wheel_1" in result.stdout
    return out


def test_the_bearing_is_raised_and_blamed_and_nothing_before_it(folder):
    (wear,) = read_labels(folder / "example/watched/labels.csv")
    (first,) = json.loads((folder / "incidents.json").read_text())
    assert wear.start <= datetime.fromisoformat(first["raised"]) <= wear.start + timedelta(hours=2)
    assert (first["causes"][0]["component"], first["causes"][0]["kind"]) == ("wheel_1", "component")
    assert {"wheel_1_power", "wheel_1_temp", "pointing_error"} <= set(first["channels"])

    quiet = read_telemetry(folder / "example/watched/telemetry.csv").frame.filter(pl.col("time") < wear.start)
    assert "SLEW" in quiet["mode"]
    assert quiet["sunlit"].min() == 0


def test_the_report_shows_silent_limits_and_the_record_verifies(folder):
    assert "Hard limits: silent" in (folder / "report.html").read_text()
    assert CliRunner().invoke(app, ["audit", "verify", str(folder)]).exit_code == 0


def test_the_example_is_the_mission_and_is_never_written_over(folder):
    assert read_mission(folder / "example/mission.yaml") == simulator.mission("demo")
    assert isinstance(CliRunner().invoke(app, ["demo", "--out", str(folder)]).exception, SatwardenError)
