"""The tracker's overrides, checked."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from numbers import Integral, Real
from typing import Any

import polars as pl

from tracker.errors import InputError

DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    communities: int | None = None
    half_life: float | None = None
    half_life_in_seconds: bool = False
    refine: str | None = None
    device: str = "auto"

    @classmethod
    def checked(cls, seed: Any, communities: Any, half_life: Any, refine: Any, device: Any) -> Settings:
        if not isinstance(seed, Integral) or int(seed) < 0:
            raise InputError(f"seed must be a whole number, zero or more, not {seed!r}.")
        if communities is not None and (not isinstance(communities, Integral) or int(communities) < 1):
            raise InputError(f"communities must be a whole number, one or more, not {communities!r}.")
        if refine not in (None, "mincut"):
            raise InputError(f'refine must be "mincut" or None, not {refine!r}.')
        if device not in DEVICES:
            raise InputError(f"device must be one of {', '.join(DEVICES)}, not {device!r}.")
        if refine or device == "cuda":
            from tracker.refine.device import choose_device

            choose_device(device)
        count = None if communities is None else int(communities)
        return cls(int(seed), count, *_half_life(half_life), refine, device)


def _half_life(given: Any) -> tuple[float | None, bool]:
    """A length, and whether it is in seconds."""
    if given is None:
        return None, False
    value = _from_text(given) if isinstance(given, str) else given
    length = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(length, Real) or not 0 < float(length) < math.inf:
        raise InputError(
            f'half_life must be a positive number of steps or a duration such as "3d", not {given!r}.'
        )
    return float(length), isinstance(value, timedelta)


def _from_text(text: str) -> float | timedelta | None:
    try:
        return float(text)
    except ValueError:
        start = datetime(2001, 1, 1)
    try:
        return pl.Series([start]).dt.offset_by(text)[0] - start
    except pl.exceptions.PolarsError:
        return None
