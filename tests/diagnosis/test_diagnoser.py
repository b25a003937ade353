import numpy as np

from satwarden import diagnosis
from satwarden.mission import Mission
from satwarden.packing import pack, unpack
from satwarden.trace import Trace


def test_the_channel_that_moved_is_blamed():
    residuals = np.random.default_rng(0).normal(size=(50, 3, 3))
    residuals[:, 1] += 9
    flat, row = residuals[..., 0], np.zeros(50)
    trace = Trace(np.arange(50), flat, flat, flat, flat, residuals, flat, flat[:, :0], row, row, row)
    diagnoser = unpack(pack(diagnosis.fit(Mission(), ["a", "b", "c"], [], [], 0)), diagnosis.Diagnoser)
    symptoms = diagnoser.extend(diagnoser.open(trace[:0]), trace)
    nowhere = np.zeros(3, bool)
    assert diagnoser.diagnose(symptoms, diagnoser.start(), nowhere, nowhere, 0, False).causes[0].component == "b"
