"""Trains a network that never meets some kinds of fault, and counts how often it flags them as unfamiliar.

python -m benchmarks diagnosis unknown-faults [--systems N] [--steps N]
"""

import argparse

import numpy as np
from sklearn.metrics import roc_auc_score

from satwarden.models.diagnosis.probability_calibration import strangeness
from tools.pretraining.__main__ import FIRST_SEED
from tools.pretraining.cases import FOREIGN, KINDS, generate
from tools.pretraining.recipe import pretrain, score

LEFT_OUT = ("capacity", "friction", "stuck on", "noise", "spikes")


def study(systems, steps):
    tested = len(systems) * 3 // 20
    network = pretrain(systems[:-tested], steps, 0, print, LEFT_OUT)
    logits, right, unknown, epistemic, kinds = score(network, systems[-tested:])
    scores, named = strangeness(unknown, epistemic), right[logits.argmax(0), np.arange(len(kinds))]
    unseen = np.isin(kinds, [KINDS.index(kind) for kind in LEFT_OUT])
    known = ~unseen & (kinds != FOREIGN)
    groups = {"known": known, "all left out": unseen, "no single cause": kinds == FOREIGN}
    limit = np.quantile(scores[known], 0.9)
    for name, members in (groups | {kind: kinds == KINDS.index(kind) for kind in LEFT_OUT}).items():
        flagged = (scores[members] > limit).mean()
        print(f"{name}: {members.sum()} windows, flagged {flagged:.2f}, right component {named[members].mean():.2f}")
    looser = (scores[unseen] > np.quantile(scores[known], 0.8)).mean()
    print(f"At the limit that a fifth of the known pass, {looser:.2f} of those left out are flagged")
    print(f"AUROC of left-out against known: {roc_auc_score(unseen[unseen | known], scores[unseen | known]):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--systems", type=int, default=400)
    parser.add_argument("--steps", type=int, default=1000)
    options = parser.parse_args()
    study([generate(FIRST_SEED + seed) for seed in range(options.systems)], options.steps)
