"""The ways of making a compiled program cheap change none of its results."""

import jax
import numpy as np
from scipy.spatial.distance import cdist

from satwarden.models.detection import programs, shapes
from satwarden.models.detection.history import History
from satwarden.models.detection.inputs import Frames


def test_a_wide_spacecraft_has_the_distances_of_each_channel_alone():
    rng = np.random.default_rng(0)
    seen, bank = (rng.standard_normal((70, 1, shapes.STATISTICS, count), "f4") for count in (128, 32))
    nearest = [cdist(ours[0].T, theirs[0].T).min(1) for ours, theirs in zip(seen, bank, strict=True)]
    np.testing.assert_allclose(jax.jit(shapes.distance)(seen, bank)[:, 0], nearest, rtol=1e-5)


def test_the_heads_say_the_same_in_groups_of_channels(model, monkeypatch):
    perception, schema = model.detector.perception, model.detector.schema
    channels, columns = len(model.channels), len(model.channels) + len(schema.flag_source)
    frames = Frames(
        scaled=np.random.default_rng(0).random((1, columns), "f4"),
        restart=np.zeros((1, columns), bool),
        skipped=np.zeros((1, channels), "f4"),
        absent=np.zeros((1, channels), bool),
        unsure=np.zeros(1, bool),
        orders=np.zeros((1, 3 * len(schema.commands) + 4), "f4"),
    )
    history = History.empty(channels, columns)
    history = history._replace(ages=history.ages + 100)  # so that every head is ready

    def residuals():
        return programs.compiled(lambda module: module(history, frames)[1].residuals, perception)()

    at_once = residuals()
    monkeypatch.setattr(programs, "_VALUES_IN_A_GROUP", channels - 1)
    monkeypatch.setattr(programs, "_FEW_GROUPS", 1)
    assert np.all(at_once)
    np.testing.assert_allclose(residuals(), at_once, rtol=1e-3, atol=1e-3)


def test_a_bundle_gives_back_its_first_rows_in_their_own_shapes_and_types():
    arrays = {"flags": np.eye(3, dtype=bool), "regime": np.arange(3, dtype="i4"), "deep": np.ones((3, 2, 4), "f4")}
    for name, rows in jax.jit(programs.Bundle.of)(arrays).fetched(2).items():
        np.testing.assert_array_equal(rows, arrays[name][:2], strict=True)
