"""One lasting colour for each community."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

# Tuned so that any two, and any one and OTHER, stay apart under simulated protanopia, deuteranopia
# and tritanopia. A test holds that.
COLOURS = (
    "#2a74c0",
    "#e89a2f",
    "#39a67e",
    "#6c2051",
    "#81c4ff",
    "#d65c2a",
    "#9989df",
    "#236a5b",
    "#f9c24a",
    "#2a3c84",
    "#c2a9bd",
    "#8a4f0e",
)
OTHER = "#d6d3cc"
INK, PAPER = "#1c1b19", "#ffffff"


def channels(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def by_id(community: int) -> str:
    return COLOURS[community % len(COLOURS)]


def folded(community: int) -> str:
    """A paler colour, for a community that has no band of its own."""
    return "#" + bytes(round(0.55 * value + 0.45 * 235) for value in channels(by_id(community))).hex()


def ink_on(colour: str) -> str:
    """The text colour that reads best on `colour`."""
    luminance = np.dot((np.array(channels(colour)) / 255) ** 2.2, (0.2126, 0.7152, 0.0722))
    return PAPER if luminance < 0.2 else INK


def assign(communities: Sequence[int], clash: np.ndarray) -> list[str]:
    """Colours for `communities`, where `clash[i, j]` is the harm of giving two the same one.

    The oldest choose first and prefer their id's colour, so a longer report keeps an earlier one's.
    """
    chosen = np.full(len(communities), -1)
    for index in np.argsort(communities):
        taken = chosen >= 0
        harm = np.bincount(chosen[taken], clash[index, taken], len(COLOURS))
        preference = (communities[index] + np.arange(len(COLOURS))) % len(COLOURS)
        chosen[index] = preference[np.argmin(harm[preference])]
    return [COLOURS[index] for index in chosen]
