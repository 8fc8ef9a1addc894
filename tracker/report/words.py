"""Numbers and lists in plain English."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

Sentence: TypeAlias = list[str | int]
"""Text, with an integer wherever a community is named."""

SMALL_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def count(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("ty") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def spelt(number: int, noun: str) -> str:
    """Like `count`, with a small number as a word."""
    figure, things = count(number, noun).split(" ", 1)
    return f"{SMALL_NUMBERS[number] if number < len(SMALL_NUMBERS) else figure} {things}"


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    if 0 < share < 0.01:
        return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return "99%" if 0.99 < share < 1 else f"{share:.0%}"


def listing(items: Sequence[str | int]) -> Sentence:
    """`a, b and c`."""
    parts: Sentence = []
    for position, item in enumerate(items):
        parts += [" and " if position == len(items) - 1 else ", ", item]
    return parts[1:]
