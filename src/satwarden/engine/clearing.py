"""When an incident is over.

A fault may show only in sunlight or in one mode. So quiet counts in full only under the conditions in which the
incident was raised.
"""

import numpy as np

from satwarden.engine.block import Block
from satwarden.engine.state import Case

HOLD = 0.72  # evidence that keeps an incident open
QUIET_FRAMES = 76
ELSEWHERE = 5  # quiet frames under other conditions that count as one
OVER = QUIET_FRAMES * ELSEWHERE


def calm(case: Case, block: Block, rows: slice, conditions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each of these rows: the last strong frame, and the quiet since, in frames under other conditions."""
    strong = block.evidence[rows, case.members].max(1) > HOLD
    alike = (np.abs(block.trace.context[rows] - case.context)[:, conditions] < 0.5).all(1)
    frames, total = (
        block.first + rows.start + np.arange(len(strong)),
        case.quiet + np.cumsum(alike * (ELSEWHERE - 1) + 1),
    )
    last = np.maximum.accumulate(np.where(strong, frames, case.strong_frame))
    return last, total - np.maximum.accumulate(total * strong)
