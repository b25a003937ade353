from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.signal import lfilter

from satwarden.models.diagnosis.features import CaseFeatures
from satwarden.models.diagnosis.network import Network
from satwarden.models.diagnosis.pretrained import SHIPPED, shipped
from satwarden.models.diagnosis.regression import averages
from tools.pretraining import descent
from tools.pretraining.__main__ import STEPS, SYSTEMS
from tools.pretraining.batches import batches
from tools.pretraining.cases import FOREIGN, generate
from tools.pretraining.hardships import Hardships
from tools.pretraining.plant import Plant
from tools.pretraining.recipe import score
from tools.pretraining.systems import build_vehicle

UNSEEN = 900_000_000  # seeds that no pre-training uses


@pytest.fixture(scope="module")
def systems():
    return [generate(UNSEEN + n) for n in range(4)]


def test_moving_averages_match_scipy():
    values = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    expected = lfilter([1 / 16], [1, -15 / 16], values, axis=0)
    np.testing.assert_allclose(averages(values, 16, np.zeros(3)), expected, atol=1e-5)


def test_a_fault_and_wear_run_through_a_lag_as_the_closed_form_says():
    plant = Plant(np.random.default_rng(0), frames=100, runs=3)
    power = plant.sum()
    drive = plant.feed(power, 1, plant.given(np.ones((100, 3))))
    plant.measure("unit", plant.lag(10, power), "degC")
    plant.may_fail("unit", "weak output", drive, factor=0.25)
    wear = np.array([[0, 0, 0.1]])
    healthy, faulty, worn = plant.simulate([None, plant.faults[0], None], np.ones((100, 3)), wear)[..., 0].T
    np.testing.assert_allclose(healthy, 1 - 0.9 ** np.arange(100), atol=1e-5)
    np.testing.assert_allclose(faulty, healthy / 4, atol=1e-5)
    np.testing.assert_allclose(worn, healthy * (1 - 0.1 * 0.75), atol=1e-5)


def test_a_seed_gives_the_same_system(systems):
    np.testing.assert_array_equal(generate(UNSEEN).evidence.channels, systems[0].evidence.channels)


def test_the_shipped_weights_still_fit_the_features(systems):
    logits, right, _, _, kinds = score(shipped(), systems)
    assert right[logits.argmax(0), np.arange(len(kinds))][kinds != FOREIGN].mean() > 0.75
    assert SHIPPED.stat().st_size < 2_000_000


def test_the_shipped_weights_come_from_the_commands_defaults():
    assert shipped().recipe == f"--systems {SYSTEMS} --steps {STEPS} --seed 0"


def test_hard_systems_lose_instruments_and_are_heard_in_passes():
    rng = np.random.default_rng(0)
    plant, hardships = Plant(rng, frames=100, runs=3), Hardships(thinned=1, passes=True, passing=1)
    build_vehicle(plant)
    hardships.thin_out(plant)
    assert max(Counter(each.component for each in plant.instruments if each.component).values()) == 1
    heard = np.r_[tuple(hardships.heard(rng, 2000))]
    assert heard[0] == 0 and 100 < len(heard) < 1000 and hardships.lasting(rng, 2000) <= 200


def test_jax_on_a_padded_system_agrees_with_numpy_on_the_bare_one(systems):
    weights = {name: array.astype(np.float32) for name, array in shipped().distilled.items()}
    layout = systems[0].layout
    case = jax.tree.map(lambda part: part[0], next(batches(np.random.default_rng(0), systems[:1])))
    channels, links, age = evidence = CaseFeatures(*(part.astype(np.float32) for part in case.evidence))
    bare = Network(weights)(
        layout, CaseFeatures(channels[: len(layout.channel_traits)], links[: len(layout.link_traits)], age)
    )
    padded = jax.jit(lambda: Network(weights, xp=jnp)(case.layout, evidence))()
    logits = np.asarray(padded.logits[:, 0])
    np.testing.assert_allclose(logits[logits > -1e3], bare.logits[:, 0], atol=2e-3)
    np.testing.assert_allclose(padded.unknown[0], bare.unknown[0], atol=2e-3)


def test_descent_finds_a_minimum(systems):
    def loss(weights, cases, key):
        return ((weights["bias"] - 3) ** 2).sum()

    stream = batches(np.random.default_rng(0), systems[:1])
    found = descent.descend({"bias": np.zeros(2, np.float32)}, loss, stream, 100, 0.2, 0, lambda *_: None)
    np.testing.assert_allclose(found["bias"], 3, atol=0.1)
