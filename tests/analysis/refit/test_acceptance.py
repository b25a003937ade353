from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest, poisson

from satwarden.analysis.refit.acceptance import Performance, checks, most_by_chance, most_gained

OLD = Performance(channels={"a", "b"}, found={"first", "second"}, seeded_found=30)


def failed(candidate, old=OLD, by_chance=0):
    return [check.name for check in checks(old, candidate, 3, 10, 40, by_chance) if not check.passed]


def test_a_candidate_may_differ_a_little():
    assert failed(replace(OLD, seeded_found=24, stretches_in_alarm=1, channels={"a", "b", "c"})) == []


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ({"false_alarms": ["at noon"]}, "Alarms outside known faults"),
        ({"stretches_in_alarm": 2}, "Healthy stretches that end in alarm"),
        ({"found": {"first", "third"}}, "Known faults found"),
        ({"seeded_found": 23}, "Seeded faults found"),
        ({"channels": {"a", "c"}}, "Channels monitored"),
    ],
)
def test_each_shortfall_fails_its_own_check(change, check):
    assert failed(replace(OLD, **change)) == [check]


def test_only_slight_alarms_may_differ_and_only_as_many_as_chance_explains():
    old, other = replace(OLD, slight={"first", "second"}), replace(OLD, false_alarms=["at noon"], slight={"at noon"})
    both = ["Alarms outside known faults", "Known faults found"]
    assert failed(replace(other, found={"first"}), old, by_chance=1) == []
    assert failed(replace(other, found={"first"}), old, by_chance=0) == both
    assert failed(replace(other, found={"first"}, slight=set()), OLD, by_chance=1) == both
    assert failed(replace(other, found=set(), false_alarms=["at noon"] * 2), old, by_chance=1) == both


@pytest.mark.parametrize("mean", [0.01, 0.14, 0.4, 3, 40])
def test_chance_is_the_poisson_quantile(mean):
    assert most_by_chance(mean) == poisson.ppf(0.95, mean)


def test_a_jumpy_old_model_does_not_excuse_one_that_repeats_its_alarms_and_adds_as_many():
    theirs, own = {f"old {n}" for n in range(40)}, [f"new {n}" for n in range(40)]
    old = replace(OLD, found=theirs, slight=theirs)
    other = replace(old, false_alarms=own, slight=set(own))
    assert failed(other, old, by_chance=51) == ["Alarms outside known faults"]
    assert failed(replace(other, found=set()), old, by_chance=51) == []


@pytest.mark.parametrize("lost", [0, 1, 40])
def test_the_most_gained_is_the_last_that_the_sign_test_passes(lost):
    last, first_too_many = (
        binomtest(n, n + lost, alternative="greater").pvalue for n in most_gained(lost) + np.arange(2)
    )
    assert last >= 0.05 > first_too_many


def test_matching_a_deaf_old_model_is_not_enough():
    deaf = replace(OLD, seeded_found=0)
    assert failed(deaf, old=deaf) == ["Seeded faults found"]
