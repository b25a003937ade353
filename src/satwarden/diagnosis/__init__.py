"""From an incident's symptoms to its cause.

    trace -> symptoms (beside a healthy reference) -> features -> network -> tuning and calibration -> explanation

`pretraining` builds the shipped weights from synthetic systems; it alone needs JAX.
"""

from satwarden.diagnosis.calibration import Beliefs
from satwarden.diagnosis.diagnoser import Diagnoser
from satwarden.diagnosis.fitting import fit
from satwarden.diagnosis.symptoms import SETTLE_EVERY, Symptoms

__all__ = ["SETTLE_EVERY", "Beliefs", "Diagnoser", "Symptoms", "fit"]
