"""Commands that a wrong clock stamped. They move with its frames, where those of the ground's clock stay."""

from __future__ import annotations

import polars as pl

from satwarden.engine.stream.frame_store import AFTER_US, BEFORE_US, Intake
from satwarden.engine.stream.leap_book import LeapBook
from satwarden.engine.stream.segments import current_segment, waiting_leap
from satwarden.leap import UPTIME_US, Leap
from satwarden.telemetry import TIME, Commands, microseconds, moment


def place_commands(book: LeapBook, offered: Commands, first_us: int) -> tuple[Commands, Intake]:
    """`first_us` is where the first frame that came with them was placed, or `AFTER_US` if none was."""
    segment, waiting, log = current_segment(book.leaps), waiting_leap(book.leaps), book.timeline.commands
    for leap in book.leaps:
        if leap.commands_after:  # a whole log may come again, with those that were moved before
            offered = log.lacks(offered.shifted(leap.lag_us)).shifted(-leap.lag_us)
    if not (segment or waiting) or not len((fresh := log.lacks(offered)).frame):
        return offered, Intake()
    if waiting and waiting.last and not segment:  # among the frames of the past they would read as lost commands
        after_us, until_us = microseconds(waiting.first) - 1, microseconds(waiting.last)
        if not until_us < first_us < AFTER_US and after_us < fresh.time_us[-1] <= until_us:
            held = len(fresh.between(after_us, until_us).frame)
            return fresh.between(BEFORE_US, after_us), Intake(set_aside_commands=held)
    if not segment or not len((own := _on_its_clock(segment, fresh, first_us, book.timeline.latest_us)).frame):
        return offered, Intake()
    moved = own.shifted(segment.lag_us)
    known_after = moment(min(first_us, int(moved.time_us[0])) - 1)
    book.change(segment, commands_after=min(known_after, segment.commands_after or known_after))
    others = fresh.frame.filter(~pl.col(TIME).is_in(own.frame[TIME].implode()))
    return Commands(pl.concat([others, moved.frame]).sort(TIME, maintain_order=True)), Intake()


def _on_its_clock(segment: Leap, fresh: Commands, first_us: int, latest_us: int) -> Commands:
    """An uptime is no date. Other stamps tell only by lying among the new frames' own, and before their true times."""
    if microseconds(segment.first) < UPTIME_US:
        return fresh.between(-1, UPTIME_US)
    lag_us = segment.lag_us
    among_them = fresh.between(first_us - lag_us - 1, min(first_us - 1, latest_us - lag_us))
    is_evident = len(among_them.frame) and fresh.time_us[-1] <= latest_us - lag_us
    if not (segment.commands_after or is_evident):
        return Commands()
    return fresh.between(microseconds(segment.first) - 1, latest_us - lag_us // 2)  # later ones are of the true clock
