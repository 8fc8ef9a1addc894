"""Edge weights in any unit, as strengths near 1."""

from __future__ import annotations

import numpy as np

# A mean over this many weights is good to a percent.
SAMPLE = 20_000


def sample_step(count: int, wanted: int = SAMPLE) -> int:
    """The stride that leaves between `wanted` and twice as many of `count` items, or all."""
    return max(count // wanted, 1)


def damped(weights: np.ndarray, saturation: float) -> np.ndarray:
    """log(1 + weight / typical weight) ** (1 - saturation), scaled to a mean of 1.

    At saturation 1 only presence counts. Even at 0 a logarithm remains, or a few heavy edges would
    swamp the spectrum.
    """
    if saturation == 1 or not len(weights):
        return np.ones(len(weights), np.float32)
    step = sample_step(len(weights))
    logs = np.log(weights)
    relative = (logs - logs[::step].mean()).astype(np.float32)
    strengths = np.log1p(np.exp(np.clip(relative, -12, 30))) ** np.float32(1 - saturation)
    return strengths / strengths[::step].mean()
