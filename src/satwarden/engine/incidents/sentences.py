"""What a channel did, in an engineer's words: which way, by how much, in what unit and since when.

Every figure is a sample, or a median of samples, that the incident's plot shows.
"""

from __future__ import annotations

import numpy as np

from satwarden.engine.incidents import discrete_signs, spells
from satwarden.engine.incidents.extent import HEALTHY_SPREADS
from satwarden.engine.incidents.signs import FEWEST, VAST, Sign, Traits, digits_for, when
from satwarden.engine.incidents.spells import Before, Samples
from satwarden.incident import Change
from satwarden.models.forecast.robust import median

_RECOVERED = 32  # samples that can show it to be back
_NOISY = 3.0  # times its usual step between samples
_MOST = (0.1, 0.9)  # the quantiles between which a statement about a whole stretch must hold
STILL, SWING = 1 / 50, 1 / 8  # shares of its healthy range, within which a channel lies still and past which it swings


class Subject(Traits):
    """A channel whose most telling sign is sought."""

    def sign(self, samples: Samples, earlier: Sign | None) -> Sign:
        time_us, *values = vars(samples).values()
        samples = Samples(time_us, *(each.astype(float).clip(-VAST, VAST) for each in values))
        is_exact = bool(self.profile.states) or self.profile.kind == "counter"
        before = earlier.before if earlier else samples.before(self.onset_us, 1 if is_exact else spells.STRETCH)
        if not len(during := samples.since(self.onset_us)):
            found = Sign("silent", f"has sent no usable value since {when(self.onset_us)}", (0, 0))
        elif is_exact:
            found = discrete_signs.find(self, samples, before)
        else:
            found = self._stuck(during) or self._noisy(during, before, earlier) or self._level(samples, before, earlier)
            found = max(found, self._stray(during, before) or found, key=lambda sign: sign.weight)
        best = found if earlier is None or found.weight > earlier.weight else earlier
        breach = (earlier and earlier.breach) or self._breach(during)
        return best._replace(before=before, breach=breach, ending=self._ending(best, samples.since(best.since_us)))

    def _stuck(self, during: Samples) -> Sign | None:
        value, run = float(during.measured[-1]), spells.last_run(during.measured)
        if run < FEWEST or not self.is_stuck:
            return None
        if run < len(during) / 2 and not self.healthy[0] <= value <= self.healthy[1]:
            return None  # that it is out of range says more
        # The run may be older than these samples, in which case the sign that saw it begin stands.
        seen_whole = run < len(during) or during.time_us[0] <= self.raised_us
        low, high = np.quantile(during.expected[-run:], [0, 1])
        digits, since_us = (
            digits_for(value, float(high if high - value > value - low else low)),
            int(during.time_us[-run]),
        )
        text = f"stuck at {self.told(value, max(digits, 4))} from {when(since_us)}"
        is_off = bool(max(high - value, value - low) > median(during.spread))
        text += f", against an expected {self.range(low, high, digits)}" * is_off
        return Sign("stuck", text, (4 if seen_whole else 2, run))

    def _noisy(self, during: Samples, before: Before | None, earlier: Sign | None) -> Sign | None:
        if len(during) < FEWEST:
            return None
        # Beside a shift, or swings that dwarf its steps, roughness is not the news.
        step, swing = during.step, np.quantile(np.abs(during.departure), _MOST[1])
        offset = max(abs(median(during.departure)), swing / 10)
        usual = max(self.step, before.step if before else 0)
        if step <= max(_NOISY * usual, offset, median(during.spread) / 2):
            return None
        first = spells.start(np.abs(np.diff(during.measured)) > step / 2)
        since_us = int(during.time_us[first if first >= FEWEST else 0])
        since_us = earlier.since_us if earlier and earlier.change == "noisy" else since_us
        text = f"turned noisy from {when(since_us)}: it jumps by {self.told(step, 2)} between samples, "
        sort = max(self._sort(during.measured.min()), self._sort(during.measured.max()))
        return Sign("noisy", f"{text}against a usual {self.told(self.step, 2)}", (sort, 2 * step), since_us)

    def _level(self, samples: Samples, before: Before | None, earlier: Sign | None) -> Sign:
        during = samples.since(self.onset_us)
        departure, bands = during.departure, HEALTHY_SPREADS * during.spread
        at, is_lone = spells.worst(departure)
        if is_shared := abs(departure[at]) <= bands[at]:  # its neighbours may have moved with it
            departure = during.measured - during.measured.clip(*self.healthy)
            if not departure.any():
                return self._within_band(during)
            at, is_lone = spells.worst(departure)
        size, side = float(abs(departure[at])), float(np.sign(departure[at]))
        change: Change = "rose" if side > 0 else "fell"
        old = max(side * before.departure, 0) if before and not is_shared else 0  # so much is older than the incident
        is_off = side * departure > (0 if is_shared else np.minimum(size / 2, old + during.spread))
        since_us, left = self._beginning(samples, is_off[: at + 1], change, earlier)
        was = old
        if left:
            was = side * (left.level - np.clip(left.level, *self.healthy) if is_shared else left.departure)
        is_brief = is_lone and bool(max(abs(departure[-1]), was) < size / 2)  # or else it may yet last
        if is_brief:
            at = int(np.where(side * departure > size / 2, side * during.measured, -np.inf).argmax())
        elif left and not is_shared:  # "from one level to another" is the plainest, if it says nearly as much
            alike = (np.abs(during.expected - left.level) < size / 4) & (during.time_us >= since_us)
            other = spells.worst(departure * alike)[0]
            at = other if alike[other] and side * departure[other] > 0.8 * size else at
        value, clock = float(during.measured[at]), when(during.time_us[at])
        due = float(np.clip(value, *self.healthy) if is_shared else during.expected[at])
        digits = digits_for(value, due)
        now, against = self.told(value, digits), f"against an expected {self.told(due, digits)}"
        against = f"outside its healthy {self.range(*self.healthy, digits)}" if is_shared else against
        # A few samples say less than a stretch that lies as far off.
        weight = (self._sort(value), (size - old) / (2 if is_lone or len(during) < FEWEST else 1), is_brief)
        if is_brief:
            peak = Sign(change, f"{'spiked' if side > 0 else 'dipped'} to {now} at {clock}, {against}", weight)
            return max(peak, self._shift(samples) or peak, key=lambda sign: sign.weight)
        since, way = when(since_us), "high" if side > 0 else "low"
        if left and abs(left.level - due) < size / 4:  # it had lain about where it should
            has_left = (np.abs(during.measured - left.level) > abs(value - left.level) / 10)[: at + 1]
            if 2 * has_left[during.time_us[: at + 1] >= since_us].mean() < 1:  # a little off for long, before it moved
                since_us, later = self._beginning(samples, has_left, change, None)
                left = later or left
            text = f"{change} from {self.told(left.level, digits)} to {now} since {when(since_us)}"
        elif was > size / 2:
            text = f"was already {way}, and read {now} at {clock}, {against}"
        else:
            text = f"ran {way} since {since}: {now} at {clock}, {against}"
        return Sign(change, text, weight, since_us, left, size)

    def _beginning(
        self, samples: Samples, is_off: np.ndarray, change: Change, earlier: Sign | None
    ) -> tuple[int, Before | None]:
        """When the stretch began that ends with the last of `is_off`, which is of the samples from the onset on."""
        during, first = samples.since(self.onset_us), min(spells.start(is_off), len(is_off) - 1)
        if first < FEWEST and len(during) == len(samples) and earlier and earlier.change == change and earlier.size:
            return earlier.since_us, earlier.left  # it is older than these samples
        return int(during.time_us[first]), samples.before(during.time_us[first], 3)

    def _stray(self, during: Samples, before: Before | None) -> Sign | None:
        """A spike or a dip on a channel that was already off. It may even lead towards the expected value."""
        band = HEALTHY_SPREADS * median(during.spread)
        if not before or (abs(before.departure) <= band and self._sort(before.level) == self._sort(self.mean)):
            return None
        at, is_lone = spells.worst(moved := during.departure - before.departure)
        size, value = float(abs(moved[at])), float(during.measured[at])
        if not is_lone or min(size, abs(value - before.level)) <= band or abs(moved[-1]) >= size / 2:
            return None
        digits, is_up = digits_for(value, before.level), value > before.level
        text = f"{'spiked' if is_up else 'dipped'} to {self.told(value, digits)} at {when(during.time_us[at])}"
        text += f", from an already {'high' if before.departure > 0 else 'low'} {self.told(before.level, digits)}"
        return Sign("rose" if is_up else "fell", text, (max(self._sort(value), self._sort(before.level)), size / 2, 2))

    def _sort(self, value: float) -> float:
        """A level well outside the healthy range is more telling than any within it."""
        low, high = self.healthy
        return 3 if low - (high - low) / 10 <= value <= high + (high - low) / 10 else 3.5

    def _shift(self, samples: Samples) -> Sign | None:
        """A new level that most samples keep to, which says more than the few that stray further."""
        during, before = samples.since(self.onset_us), samples.before(self.onset_us)
        low, middle, high = np.quantile(during.measured, [0.25, 0.5, 0.75]).tolist()
        if not before or len(during) < FEWEST or (size := abs(middle - before.level)) <= 2 * (high - low):
            return None
        if size <= abs(before.level) / 20 or abs(middle - self.mean) <= abs(before.level - self.mean):
            return None
        change: Change = "rose" if middle > before.level else "fell"
        digits, since_us = digits_for(middle, before.level), int(during.time_us[0])
        text = f"{change} from {self.told(before.level, digits)} to about {self.told(middle, digits)}"
        weight = (self._sort(middle) + 0.25, len(during))
        return Sign(change, f"{text} since {when(since_us)}", weight, since_us, before, size, level=middle)

    def _within_band(self, during: Samples) -> Sign:
        """A small lasting shift, a level that its neighbours share, a jump, or else a shape, in just these samples."""
        middle, offset = float(median(during.measured)), float(median(during.departure))
        first, last = when(during.time_us[0]), when(during.time_us[-1])
        span = f"at {first}" if first == last else f"from {first} to at least {last}"
        least, most = np.quantile(during.expected, [0, 1]).tolist()
        if np.ptp(during.measured) < np.ptp(self.healthy) * STILL and most - least > np.ptp(self.healthy) * SWING:
            text = f"stayed near {self.told(middle, 3)} {span}, against an expected {self.range(least, most, 3)}"
            return Sign("stuck", text, (2.5, len(during)))
        is_level = np.ptp(np.quantile(during.measured, _MOST)) < abs(middle - self.mean) > np.ptp(self.healthy) / 4
        change: Change
        if abs(offset) > median(during.spread) and np.quantile(during.departure / offset, _MOST[0]) > 0:
            change, side = ("rose", "above") if offset > 0 else ("fell", "below")
            text = f"ran about {self.told(abs(offset), 2)} {side} its expected value {span}"
        elif is_level and during.time_us[0] <= self.raised_us:  # in time, a healthy channel keeps to many a level
            change, digits = "rose" if middle > self.mean else "fell", digits_for(middle, self.mean)
            text = f"lay near {self.told(middle, digits)} {span}, against a usual {self.told(self.mean, digits)}"
        elif jump := self._jump(during):
            return jump
        else:
            low, high = float(during.measured.min()), float(during.measured.max())
            change, digits = "odd", digits_for(low, high)
            text = f"moved in an unusual way {span}, though it kept to a healthy {self.range(low, high, digits)}"
        return Sign(change, text, (1 + (change != "odd"), min(len(during), 64)))

    def _jump(self, during: Samples) -> Sign | None:
        at, around = spells.jump(during.measured)
        value = float(during.measured[at])
        if (size := abs(value - around)) <= max(10 * during.step, np.ptp(self.healthy) / 3):
            return None
        if abs(value - np.clip(value, *np.quantile(during.measured, _MOST))) < size / 2:
            return None  # it often reads so
        digits, is_up = digits_for(value, around), value > around
        text = f"{'spiked' if is_up else 'dipped'} to {self.told(value, digits)} at {when(during.time_us[at])}"
        return Sign("rose" if is_up else "fell", f"{text}, from about {self.told(around, digits)}", (1.5, size))

    def _breach(self, during: Samples) -> str:
        low, high = self.limits
        if self.profile.states or not (outside := (during.raw < low) | (during.raw > high)).any():
            return ""
        value, time_us = float(during.raw[at := int(outside.argmax())]), during.time_us[at]
        side, limit = ("lower", low) if value < low else ("upper", high)
        reading = self.told(value, digits_for(value, limit))
        return f"; it broke its {side} limit of {self.told(limit, 6)} at {when(time_us)}, with {reading}"

    def _ending(self, sign: Sign, later: Samples) -> str:
        if len(later) < _RECOVERED:
            return sign.ending
        is_back = np.abs(later.departure) < np.minimum(sign.size / 4, HEALTHY_SPREADS * later.spread)
        is_back &= later.measured == later.measured.clip(*self.healthy)
        if sign.level is not None:  # its expected value may have come to it
            is_back &= np.abs(later.measured - sign.level) > sign.size / 4
        last_off = int(np.flatnonzero(np.abs(later.departure) > 0.9 * sign.size).max(initial=-1))
        first = last_off + 1 + spells.start(is_back[last_off + 1 :])
        if first > len(later) - _RECOVERED or not is_back[-2:].any():
            return ""
        earlier = sign.ending * (last_off < 0 and first < _RECOVERED)  # it stands, unless there was a relapse
        return earlier or f"; it was back at its expected value by {when(later.time_us[first])}"
