"""Checks of the arguments that the family's functions share."""

from __future__ import annotations

from numbers import Integral

from tracker.errors import InputError


def checked_count(communities: int | None, most: int, of: str) -> int | None:
    """`communities` as a plain integer from 1 to `most`, which is the number `of` things to divide."""
    if communities is None:
        return None
    if isinstance(communities, bool) or not isinstance(communities, Integral) or int(communities) < 1:
        raise InputError(f"communities is {communities!r}. Give a whole number from 1, or leave it out.")
    if int(communities) > most:
        raise InputError(f"communities is {communities}, but there are only {most} {of}. Give fewer.")
    return int(communities)


def checked_seed(seed: int) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed is {seed!r}. Give a whole number from 0.")
    return int(seed)
