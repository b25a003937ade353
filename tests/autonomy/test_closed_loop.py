"""Orders reach the simulator and change what happens next."""

import pytest

from satwarden.autonomy import Desk, recheck
from satwarden.autonomy.rehearsal import clock_of, fly
from satwarden.ingest import open_telemetry
from satwarden.monitor import HORIZON
from satwarden.runs.run import create_run
from satwarden.simulator import Fault, Simulator

START_S = 5400


def launch(run, fault, target):
    """A spacecraft, flown up to the moment of a severe fault."""
    spacecraft = Simulator(seed=1)
    spacecraft.inject(Fault(fault, target, START_S, size=0.8))
    (flight,) = spacecraft.advance(START_S)
    run.take(open_telemetry(flight.telemetry), flight.commands)
    return spacecraft


def results(logged):
    return [record.result for record in logged if record.kind == "outcome"]


@pytest.mark.parametrize(
    ("fault", "target", "procedure", "symptom", "result"),
    [
        ("bearing_friction", "wheel_1", ("reconfigure_redundancy", "wheel_1"), "pointing_error", "helped"),
        ("bearing_friction", "wheel_1", ("reconfigure_redundancy", "wheel_2"), "pointing_error", "unhelpful"),
        ("short_circuit", "payload", ("isolate_subsystem", "payload"), "bus_current", "helped"),
        ("optics_fogging", "star_tracker", ("safe_mode", None), "pointing_error", "helped"),
    ],
)
def test_the_follow_up_agrees_with_what_an_order_changed(
    tmp_path, autonomous, approvers, fault, target, procedure, symptom, result
):
    with create_run(tmp_path / "run", autonomous, "sat", HORIZON) as run:
        spacecraft = launch(run, fault, target)
        list(fly(run, spacecraft, hours=0.07))
        left_alone = spacecraft.branch()
        for key in approvers.values():
            desk = Desk(run.store, clock_of(spacecraft), key)
            desk.enter(desk.vote("override", run.incidents[-1].id, *procedure, reason="a drill"))
        assert results(fly(run, spacecraft, hours=1.3)) == ["sent", result]
        run.commit()
        assert recheck(run.store) == 1

    left_alone.advance(spacecraft.elapsed_s - left_alone.elapsed_s)
    after, otherwise = (each.advance(1800)[0].telemetry.frame[symptom].median() for each in (spacecraft, left_alone))
    assert (after < 0.6 * otherwise) == (result == "helped")
