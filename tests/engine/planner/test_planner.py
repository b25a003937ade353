from datetime import UTC, datetime
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from satwarden.engine.planner import plan
from satwarden.incident import ActionName, Course, EvidencePath, Forecast, Prospect
from satwarden.mission import Mission

LATER = datetime(2030, 1, 2, tzinfo=UTC)
CRITICAL = {"severity": "critical", "score": 20, "critical_for_s": 9e4}
STRAY = EvidencePath(components=("wheel", "radio"), channels=(("radio_temp", 1.0),), plausible=False)
DOUBTS = {
    "data": {"stale": ("battery_temp",)},
    "regime": {"regime_confidence_before": 0.0},
    "novelty": {"borderline": True},
    "unknown": {"probability": 0.3, "unknown": 0.6},
    "familiar": {"unfamiliar": True},
    "sensor": {"kind": "sensor", "channel": "wheel_power"},
    "calibration": {"calibrated": False},
    "confidence": {"probability": 0.5},
    "entropy": {"entropy": 2.0},
    "epistemic": {"epistemic": 1.0},
    "evidence": {"paths": (STRAY,)},
}
RESTRAINTS = {
    "corroboration": {"channels": ("wheel_power",)},
    "active": {"score_now": 0.2},
    "sampling": {"sampled": False},
    "recomputed": {"recomputed": True},
}


def named(actions, name):
    return next(action for action in actions if action.action == name)


def advised(actions):
    return [(action.action, action.status) for action in actions if action.status != "withheld"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"lasting_s": 0}, [("monitor", "recommended")]),
        ({"score": 1.2, "calibrated": False}, [("monitor", "recommended")]),
        ({"cleared": LATER}, [("monitor", "recommended")]),
        ({}, [("reconfigure_redundancy", "unattended")]),
        ({"component": "camera"}, [("isolate_subsystem", "recommended")]),
        ({"component": "battery"}, [("escalate_human", "recommended")]),
        ({"component": "battery", **CRITICAL}, [("safe_mode", "unattended")]),
        ({"component": "battery", **CRITICAL, "critical_for_s": 1}, [("escalate_human", "recommended")]),
        ({"component": "battery", **CRITICAL, "cleared": LATER}, [("escalate_human", "recommended")]),
        (CRITICAL, [("reconfigure_redundancy", "unattended"), ("safe_mode", "recommended")]),
    ],
)
def test_the_response_fits_the_severity(mission, situation, changes, expected):
    assert advised(plan(mission, situation(**changes))) == expected


@pytest.mark.parametrize("gate", DOUBTS)
def test_each_doubt_alone_sends_the_incident_to_a_person(mission, situation, gate):
    actions = plan(mission, situation(**DOUBTS[gate]))
    assert advised(actions) == [("escalate_human", "recommended")]
    assert named(actions, "reconfigure_redundancy").gates == (gate,)


@pytest.mark.parametrize("gate", RESTRAINTS)
def test_each_restraint_alone_asks_for_approval(mission, situation, gate):
    first = plan(mission, situation(**RESTRAINTS[gate]))[0]
    assert (first.action, first.status, first.gates) == ("reconfigure_redundancy", "recommended", (gate,))


@pytest.mark.parametrize("context", [{"mode": "SLEW"}, {"mode": 3.0}, {"mode": float("nan")}, {}])
def test_a_forbidden_or_unknown_mode_withholds_the_procedure(mission, situation, context):
    assert named(plan(mission, situation(context=context)), "reconfigure_redundancy").gates == ("mode",)


def test_a_stale_channel_far_from_the_suspect_does_not_matter(mission, situation):
    assert plan(mission, situation(stale=("radio_temp",)))[0].status == "unattended"


def test_a_severe_fault_is_not_disqualified_by_its_own_novelty(mission, situation):
    severe = situation("battery", **CRITICAL, novelty=1, regime_confidence=0, breached=("battery_temp",))
    assert advised(plan(mission, severe)) == [("escalate_human", "recommended"), ("safe_mode", "unattended")]


def test_a_breach_recommends_protection_at_once_but_does_not_take_it(mission, situation):
    young = {"severity": "critical", "lasting_s": 0, "breached": ("wheel_temp",)}
    person = ("escalate_human", "recommended")
    assert advised(plan(mission, situation(**young))) == [person, ("reconfigure_redundancy", "recommended")]
    assert advised(plan(mission, situation(**young, probability=0.4))) == [person, ("safe_mode", "recommended")]
    assert advised(plan(Mission(), situation(**young))) == [person, ("safe_mode", "recommended")]


def test_the_rationale_names_the_step_and_channels_and_ignores_small_changes(mission, situation):
    actions = plan(mission, situation())
    assert "Switch from wheel to spare" in actions[0].rationale
    assert "wheel_power" in actions[0].rationale
    assert actions == plan(mission, situation(probability=0.98, score=3.5, lasting_s=1e5, score_now=2))


@given(
    component=st.sampled_from(["wheel", "camera", "battery", "radio"]),
    critical=st.booleans(),
    breached=st.sampled_from([(), ("wheel_temp",)]),
    flaws=st.lists(st.sampled_from([*DOUBTS.values(), *RESTRAINTS.values()]), min_size=1, max_size=3),
)
def test_no_flawed_situation_and_no_default_policy_acts_alone(mission, situation, component, critical, breached, flaws):
    sound = {"component": component, "breached": breached} | (CRITICAL if critical else {})
    flawed = {name: value for flaw in flaws for name, value in flaw.items()}
    if breached and "score_now" in flawed:  # a breach is a symptom in itself
        flawed["recomputed"] = True
    for actions in (plan(mission, situation(**sound | flawed)), plan(Mission(), situation(**sound))):
        assert sorted(action.action for action in actions) == sorted(get_args(ActionName))
        assert actions[0].status == "recommended"
        assert all(action.status != "unattended" for action in actions)
        assert all(action.gates for action in actions if action.status == "withheld")


def with_forecast(situation, *order, worse=(), **changes):
    """A situation whose forecast ranks these actions, the best first."""
    course = Course(low=(0,), middle=(0,), high=(0,), limit_chance=0, limit_s=None, limit_soonest_s=None)
    prospects = [
        Prospect(
            action=name,
            target=None if name == "safe_mode" else "wheel",
            basis="",
            courses=(course,),
            worse=name in worse,
        )
        for name in order
    ]
    return situation(outlook=Forecast(time=situation().incident.updated, prospects=prospects), **changes)


def test_a_forecast_orders_responses_and_opens_no_gate(mission, situation):
    order = "safe_mode", "reconfigure_redundancy"
    for changes in ({}, {"probability": 0.6}, {"lasting_s": 1}, {"severity": "critical", "critical_for_s": 9e4}):
        plain, ranked = plan(mission, situation(**changes)), plan(mission, with_forecast(situation, *order, **changes))
        assert set(plain) == set(ranked)
    assert [action.action for action in ranked[:2]] == [action.action for action in plain[1::-1]] == list(order)


def test_a_response_forecast_to_do_harm_waits_for_a_person(mission, situation):
    swap = "reconfigure_redundancy"
    assert plan(mission, with_forecast(situation, swap))[0].status == "unattended"
    first = plan(mission, with_forecast(situation, swap, worse=[swap]))[0]
    assert (first.action, first.status, first.gates) == (swap, "recommended", ("forecast",))
