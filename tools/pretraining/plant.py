"""A block diagram with instruments, dependencies and faults: the stuff that every synthetic system is made of.

Each signal is a clipped sum of terms, and each term a coefficient times up to two signals. That covers lags, stores,
saturation and switching, and makes every fault a change of coefficients, so that many runs step together.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from satwarden.models.diagnosis.regression import averages

ONE = 0  # the constant signal
SHARP = 1e3  # a gain that turns a clipped sum into a switch


@dataclass(eq=False)
class Term:
    coefficient: float
    first: int = ONE
    second: int = ONE


@dataclass
class Signal:
    terms: list[Term]
    low: float = -1e4
    high: float = 1e4
    start: float = 0.0
    remembers: bool = False  # it steps from the last frame's values, which is what lets loops close


@dataclass(frozen=True)
class Instrument:
    signal: int
    component: str | None  # None for context
    unit: str
    discrete: bool = False


@dataclass(frozen=True)
class Fault:
    component: str
    kind: str
    scaled: Sequence[Term]  # at full severity their coefficients are multiplied by `factor`
    factor: float
    added: Sequence[tuple[Term, float]]  # and these grow by an amount
    graded: bool  # it may be partial, and may creep in
    weight: float

    @property
    def changes(self) -> list[tuple[Term, float]]:
        """What it adds to each coefficient at full severity."""
        return [*((term, term.coefficient * (self.factor - 1)) for term in self.scaled), *self.added]


@dataclass
class Plant:
    rng: np.random.Generator
    frames: int
    runs: int
    pace: float = 1.0  # frames per unit of time
    signals: list[Signal] = field(default_factory=lambda: [Signal([Term(1)], start=1, remembers=True)])
    inputs: dict[int, np.ndarray] = field(default_factory=dict)
    components: list[str] = field(default_factory=list)
    instruments: list[Instrument] = field(default_factory=list)
    dependencies: list[tuple[str, str, str]] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        """Log-uniform."""
        return float(low * (high / low) ** self.rng.random())

    def sign(self) -> float:
        return 1.0 if self.chance(0.5) else -1.0

    def given(self, values: np.ndarray) -> int:
        """A signal from outside, (frames, runs)."""
        self.inputs[len(self.signals)] = values.astype(np.float32)
        return self.sum()

    def wander(self, span: float) -> int:
        """A smooth random disturbance of about unit size."""
        span = max(span * self.pace, 1.0)
        noise = self.rng.standard_normal((self.frames, self.runs), np.float32) * np.sqrt(2 * span - 1)
        return self.given(averages(noise, span, self.rng.standard_normal(self.runs)))

    def sum(self, *terms: Term, low: float = -1e4, high: float = 1e4) -> int:
        self.signals.append(Signal(list(terms), low, high))
        return len(self.signals) - 1

    def store(self, *terms: Term, low: float = -1e4, high: float = 1e4, start: float = 0.0, keep: float = 1.0) -> int:
        """A signal that adds its terms to `keep` of its last value."""
        self.signals.append(Signal([Term(keep, len(self.signals)), *terms], low, high, start, remembers=True))
        return len(self.signals) - 1

    def lag(self, span: float, source: int) -> int:
        rate = 1 / max(span * self.pace, 1.0)
        return self.store(Term(rate, source), keep=1 - rate)

    def size_of(self, signal: int) -> Term:
        return Term(1, signal, self.sum(Term(SHARP, signal), low=-1, high=1))

    def feed(self, signal: int, coefficient: float, first: int = ONE, second: int = ONE) -> Term:
        term = Term(coefficient, first, second)
        self.signals[signal].terms.append(term)
        return term

    def component(self, kind: str) -> str:
        self.components.append(f"{kind}_{len(self.components)}")
        return self.components[-1]

    def measure(self, component: str | None, signal: int, unit: str, probability: float = 1.0) -> bool:
        """Fits an instrument, with that probability. An empty unit marks a discrete state."""
        if fitted := self.chance(probability):
            self.instruments.append(Instrument(signal, component, unit, discrete=not unit))
        return fitted

    def depend(self, source: str, target: str, kind: str) -> None:
        self.dependencies.append((source, target, kind))

    def may_fail(
        self,
        component: str,
        kind: str,
        *scaled: Term,
        factor: float = 0.0,
        added: Sequence[tuple[Term, float]] = (),
        graded: bool = True,
        weight: float = 1.0,
    ) -> None:
        self.faults.append(Fault(component, kind, scaled, factor, added, graded, weight))

    def simulate(self, faults: Sequence[Fault | None], severity: np.ndarray, wear: np.ndarray) -> np.ndarray:
        """(frames, runs, instruments). Fault n strikes run n modulo the runs; `severity` is (frames, faults).

        `wear` is (possible faults, runs), and holds the severities that never change.
        """
        terms = [term for signal in self.signals for term in signal.terms]
        place = {term: n for n, term in enumerate(terms)}
        coefficients = np.array([[term.coefficient] * self.runs for term in terms], np.float32)
        for possible, sizes in zip(self.faults, wear, strict=True):
            for term, change in possible.changes:
                coefficients[place[term]] += change * sizes
        changes = [
            (place[term], n % self.runs, n, change)
            for n, fault in enumerate(faults)
            if fault
            for term, change in fault.changes
        ]
        rows, runs, sources, amounts = (np.array(column) for column in zip(*changes or [(0, 0, 0, 0.0)], strict=True))
        course = (coefficients[rows, runs] + amounts * severity[:, sources]).astype(np.float32)

        state = np.array([[signal.start] * self.runs for signal in self.signals], np.float32)
        outside, given = np.array(list(self.inputs), int), np.stack(list(self.inputs.values()), axis=1)
        watched = np.array([instrument.signal for instrument in self.instruments])
        stages = [self._stage(members, place) for members in self._order()]
        record = np.empty((self.frames, len(watched), self.runs), np.float32)
        for frame in range(self.frames):
            coefficients[rows, runs] = course[frame]
            state[outside] = given[frame]
            for members, used, first, second, adder, low, high in stages:
                products = state.take(first, 0) * state.take(second, 0) * coefficients.take(used, 0)
                state[members] = np.minimum(np.maximum(adder @ products, low), high)
            if frame % 16 == 0:
                state[np.abs(state) < 1e-12] = 0  # subnormal numbers are a hundred times slower
            record[frame] = state.take(watched, 0)
        return np.ascontiguousarray(record.transpose(0, 2, 1))

    def _order(self) -> list[list[int]]:
        """Signals in stages: those with memory first, then each sum after all that it reads."""
        depth: dict[int, int] = {}

        def depth_of(number: int) -> int:
            if number not in depth:
                depth[number] = 0  # a loop of sums is cut here, and reads the last frame
                signal = self.signals[number]
                if not signal.remembers and number not in self.inputs:
                    read = [depth_of(source) for term in signal.terms for source in (term.first, term.second)]
                    depth[number] = 1 + max(read, default=0)
            return depth[number]

        stages: dict[int, list[int]] = {}
        for number in range(len(self.signals)):
            if number not in self.inputs:
                stages.setdefault(depth_of(number), []).append(number)
        return [stages[level] for level in sorted(stages)]

    def _stage(self, members: list[int], place: dict[Term, int]) -> tuple[np.ndarray, ...]:
        signals = [self.signals[number] for number in members]
        terms = [term for signal in signals for term in signal.terms]
        adder = np.repeat(np.eye(len(members), dtype=np.float32), [len(signal.terms) for signal in signals], axis=1)
        indices = np.array([(place[term], term.first, term.second) for term in terms], int).reshape(-1, 3).T
        bounds = np.array([(signal.low, signal.high) for signal in signals], np.float32).T[:, :, None]
        return (np.array(members), *np.ascontiguousarray(indices), adder, *bounds)
