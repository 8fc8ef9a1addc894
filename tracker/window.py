"""A snapshot's edges with their place in time: what a reader hands to the tracker."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeAlias

Time: TypeAlias = datetime | int | float | None
"""A window's start: a moment, a number in the data's own units (years, steps), or None if untimed."""

Graph: TypeAlias = Any
"""A polars or pandas edge frame, a networkx graph or a scipy sparse matrix.

A frame has `source`, `target` and optionally `weight`. A self-loop or a weight of zero names its
nodes and adds no edge, which is how a frame lists an isolated node.
"""


@dataclass(frozen=True)
class Window:
    """One snapshot of a stream. A provisional window may still receive rows."""

    edges: Graph
    time: Time = None
    provisional: bool = False
    features: Any = None


def as_window(snapshot: Window | tuple[Time, Graph] | Graph) -> Window:
    """Accept a Window, a (time, graph) pair or a bare graph."""
    if isinstance(snapshot, Window):
        return snapshot
    if isinstance(snapshot, tuple) and len(snapshot) == 2:
        return Window(snapshot[1], snapshot[0])
    return Window(snapshot)
