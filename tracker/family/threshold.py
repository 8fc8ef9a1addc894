"""Where groups stop being detectable (Ghasemian et al. 2016; Dall'Amico, Couillet and Tremblay 2020)."""

from __future__ import annotations

import math
from functools import lru_cache
from numbers import Real

from tracker.errors import InputError

# Enough halvings of an angle to reach the last bit of a float.
HALVINGS = 60


def detectability_threshold(steps: float, persistence: float) -> float:
    """alpha_c(T, eta): the least signal at which any efficient method beats chance on a large sparse graph.

    The signal is alpha = lambda * sqrt(c * Phi), for mean degree c, Phi = mean(degree^2) / c^2, and a
    share lambda of the edges drawn inside a group by design. `steps` is the number of snapshots, or
    `math.inf`. `persistence` is the chance that a node keeps its label from one to the next.

    >>> round(detectability_threshold(4, 0.7), 4)
    0.6972
    """
    if not isinstance(steps, Real) or not steps >= 1 or (steps != math.inf and steps % 1):
        raise InputError(f"steps is {steps!r}. Give a whole number of snapshots from 1, or math.inf.")
    return _threshold(float(steps), checked_persistence(persistence) ** 2)


def checked_persistence(persistence: float) -> float:
    if not isinstance(persistence, Real) or not 0 <= float(persistence) <= 1:
        raise InputError(f"persistence is {persistence!r}. Give a probability from 0 to 1.")
    return float(persistence)


@lru_cache(maxsize=1024)
def _threshold(steps: float, memory: float) -> float:
    """Eliminating the temporal messages from the paper's 3T x 3T matrix leaves alpha^2 * memory^|t - u|.

    The top eigenvector of that T x T matrix is a cosine, whose frequency the two ends fix.
    """
    if memory == 1:
        return steps**-0.5
    low, high = 0.0, math.pi / (steps + 1)
    for _ in range(HALVINGS if high else 0):
        angle = (low + high) / 2
        if math.cos((steps + 1) * angle / 2) > memory * math.cos((steps - 1) * angle / 2):
            low = angle
        else:
            high = angle
    return math.sqrt(((1 - memory) ** 2 + 4 * memory * math.sin(high / 2) ** 2) / (1 - memory**2))
