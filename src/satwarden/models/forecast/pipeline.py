"""From a mission's history to its `Forecaster`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from satwarden.mission import Mission
from satwarden.models.forecast import command_bursts
from satwarden.models.forecast.columns import Columns, Readings
from satwarden.models.forecast.counterfactuals import EventStudy
from satwarden.models.forecast.effect_estimation import attribute
from satwarden.models.forecast.effects import Effects
from satwarden.models.forecast.forecaster import Forecaster
from satwarden.models.forecast.nominal_dynamics import AHEAD, PAST, NominalDynamics
from satwarden.models.forecast.procedure_effects import Trial, learn_remedy
from satwarden.models.forecast.procedures import Use, find_uses
from satwarden.models.forecast.scales import Scales
from satwarden.telemetry import Label, microseconds

STEP_S = 60
_LEAST_STEPS = 600  # in a history: a shorter one gets shorter steps, where its cadence allows
_MOST_USES = 16  # of one procedure, the latest
_WEARING_OFF = 30  # steps after a procedure is undone
_IN_FORCE = 8 * AHEAD  # steps after which a procedure that was never undone is part of the routine

Fetch = Callable[[Sequence[tuple[int, int]]], list[Readings]]


def fit(
    columns: Columns,
    healthy: Readings,
    regimes: Readings,
    sent: command_bursts.Sent,
    mission: Mission,
    cadence_s: float,
    gap_s: float,
    faults: Sequence[Label],
    fetch: Fetch,
    logged: np.ndarray,
) -> Forecaster:
    """`healthy` holds the sources. `fetch` gives them between pairs of times, from anywhere in the archive.

    `logged` marks the frames for which `sent` has all commands.
    """
    cadence_us, gap_us = max(cadence_s * 1e6, 1.0), gap_s * 1e6 / 4
    covered_us = np.minimum(np.diff(healthy.time_us), gap_us).sum()
    step_us = int(cadence_us * max(round(min(STEP_S * 1e6, covered_us / _LEAST_STEPS) / cadence_us), 1))
    record = Readings(healthy.time_us, columns.read(healthy.values))
    scales, recurring = Scales.of(columns, record.values, mission.owners), command_bursts.recurring(sent)

    effects, checks = Effects(), []  # type: ignore[var-annotated]
    if columns.names and (groups := command_bursts.grouped(sent, cadence_us)):
        study = EventStudy(
            columns, record.where(logged), np.array([time_us for time_us, _ in groups]), cadence_us, gap_us
        )
        effects, checks = attribute(
            study, [command_bursts.kinds(texts, recurring) for _, texts in groups], regimes, scales
        )

    uses = find_uses(mission.policy.procedures, sent, step_us)
    routine = _routine(record, scales, uses, step_us)
    forecaster = Forecaster(columns, scales, cadence_us, gap_us, step_us, effects, recurring, tuple(checks), routine)
    return _with_remedies(forecaster, uses, faults, fetch) if routine and uses else forecaster


def _routine(record: Readings, scales: Scales, uses: Sequence[Use], step_us: int) -> NominalDynamics | None:
    slots, rows = np.unique(record.time_us // step_us, return_index=True)
    values, flags = np.hsplit(record.values[rows], [len(scales.low)])
    ordinary = np.ones(len(slots), bool)
    for use in uses:
        last = min(use.undone_us // step_us + _WEARING_OFF, use.sent_us // step_us + _IN_FORCE)
        ordinary[slice(*np.searchsorted(slots, [use.sent_us // step_us, last]))] = False
    return NominalDynamics.fit(slots, scales.in_ranges(values), flags, ordinary)


def _with_remedies(forecaster: Forecaster, uses: Sequence[Use], faults: Sequence[Label], fetch: Fetch) -> Forecaster:
    by_commands: dict[tuple[str, ...], list[Use]] = {}
    for use in uses:
        by_commands.setdefault(use.procedure.commands, []).append(use)
    chosen = [use for own in by_commands.values() for use in own[-_MOST_USES:]]
    step_us = forecaster.step_us
    records = fetch([(use.sent_us - PAST * step_us, use.sent_us + AHEAD * step_us) for use in chosen])
    remedies = []
    for commands, own in by_commands.items():
        found = [
            Trial.of(forecaster, use, around, *_fault_at(use.sent_us, faults))
            for use, around in zip(chosen, records, strict=True)
            if use.procedure.commands == commands
        ]
        if trials := [trial for trial in found if trial]:
            remedies.append(learn_remedy(forecaster, own[0], trials))
    return replace(forecaster, remedies=tuple(remedies))


def _fault_at(time_us: int, faults: Sequence[Label]) -> tuple[bool, str | None]:
    """Whether a fault is labelled then, and the component at fault if one alone is named."""
    current = [label for label in faults if microseconds(label.start) <= time_us <= microseconds(label.end)]
    is_plain = len(current) == 1 and current[0].kind != "sensor"
    return bool(current), current[0].component if is_plain else None
