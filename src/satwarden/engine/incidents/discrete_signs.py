"""What a state or a counter did. Their samples are exact, so none is smoothed."""

from __future__ import annotations

import numpy as np

from satwarden.engine.incidents import spells
from satwarden.engine.incidents.signs import FEWEST, Sign, Traits, digits_for, when
from satwarden.engine.incidents.spells import Before, Samples
from satwarden.units import duration, number, period_for


def find(channel: Traits, samples: Samples, before: Before | None) -> Sign:
    """The onset is an estimate, so a change just before it counts if it says more."""
    tell = _state if channel.profile.states else _count
    first = len(samples) - len(samples.since(channel.onset_us))
    found = tell(channel, samples[first:], before if first or not channel.profile.states else None)
    sooner = tell(channel, samples[max(first - FEWEST, 0) :], None) if first > 1 else found
    return sooner if sooner.weight[0] > found.weight[0] and sooner.change != "odd" else found


def _state(channel: Traits, during: Samples, before: Before | None) -> Sign:
    times_us = np.append(before.time_us if before else during.time_us[0], during.time_us)
    codes = np.append(before.level if before else during.measured[0], during.measured)
    # A state that training never had is the news. Failing that, the first change is.
    is_new = bool((codes[1:] < 0).any())
    at = 1 + int((codes[1:] < 0).argmax() if is_new else (codes[1:] != codes[0]).argmax())
    old, new = (channel.named(codes[place], times_us[place]) for place in (at - 1, at))
    clock, remark = when(times_us[at]), ", a state that training never had" * is_new
    if codes[at] == codes[at - 1]:
        return Sign("odd", f"already read {new} at {clock}{remark}", (1 + 2 * is_new, 0))
    return Sign("changed", f"changed from {old} to {new} at {clock}{remark}", (2 + is_new, 0))


def _count(channel: Traits, during: Samples, before: Before | None) -> Sign:
    from_us, first = before[:2] if before else (int(during.time_us[0]), float(during.raw[0]))
    counts = np.append(first, during.raw)
    steps, spans_s, rises = np.diff(counts), (during.time_us - from_us) / 1e6, spells.counted(counts)
    excess, is_burst = rises - channel.mean * spans_s, bool(during.measured.max() > channel.healthy[1])
    counting, falls = channel.profile.counting, int((steps < 0).sum())
    # A buffer is emptied in health too.
    usual_falls = spans_s[-1] / counting.reset_spacing_s if counting and counting.style == "busy" else 0
    if falls > 3 * usual_falls and not is_burst:
        at = int(steps.argmin())
        digits = digits_for(counts[at], counts[at + 1])
        text = f"fell back from {channel.told(counts[at], digits)} to {channel.told(counts[at + 1], digits)}"
        text += f" at {when(during.time_us[at])}" + (f", one of {falls} falls" if falls > 1 else "")
        return Sign("fell", text, (3, falls))
    if is_fast := bool(excess.max() > (0 if is_burst else -excess.min())):
        at = int(excess.argmax())
        rise, span_s, bound = rises[at], spans_s[at], "at least " * bool((steps[:at] < 0).any())  # falls hide some
    else:
        start, end = spells.stall(counts, channel.mean * (spans_s := np.append(0, spans_s)))
        rise, span_s, bound = max(counts[end] - counts[start], 0), spans_s[end] - spans_s[start], "only "
        from_us = int(np.append(from_us, during.time_us)[start])
    moved = f"rose by {bound}{channel.told(rise, 3)}" if rise else "did not rise"
    text = f"{moved} in {duration(span_s)} from {when(from_us)}, against {_rate(channel.mean)}"
    text += f"; it also fell back {'once' if falls == 1 else f'{falls} times'}" * bool(falls)
    weight = (2 + 2 * (is_fast and is_burst), abs(rise - channel.mean * span_s), falls)
    return Sign("rose" if is_fast else "stuck", text, weight)


def _rate(per_second: float) -> str:
    period, period_s = period_for(per_second)
    return f"a usual {number(per_second * period_s, 2)} {period}" if per_second * period_s >= 1 else "none in training"
